; Recursion, closures that share state, and lists both short-lived and long.
let fib (fn n (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))

let counter (fn step let count 0 (fn unused (set count (+ count step))))

let range (fn n let list nil (do (while n (do (set list (cons n list)) (set n (- n 1)))) list))
let fold (fn f (fn total (fn list
  (do (while (pair? list) (do (set total (f total (head list))) (set list (tail list)))) total))))
let map (fn f (fn list (if (pair? list) (cons (f (head list)) (map f (tail list))) nil)))
let filter (fn keep (fn list
  (if (pair? list)
      let rest (filter keep (tail list)) (if (keep (head list)) (cons (head list) rest) rest)
      nil)))
let append (fn a (fn b (if (pair? a) (cons (head a) (append (tail a) b)) b)))
let sort (fn list
  (if (pair? list)
      let pivot (head list)
      (append (sort (filter (fn x (< x pivot)) (tail list)))
              (cons pivot (sort (filter (fn x (< (- pivot 1) x)) (tail list)))))
      nil))
let sieve (fn list
  (if (pair? list)
      (cons (head list) (sieve (filter (fn x (% x (head list))) (tail list))))
      nil))
let checksum (fn list (fold (fn total (fn x (% (+ (* total 31) x) 1000003))) 0 list))

(do (print (fib 25))
    let by-two (counter 2) let by-five (counter 5)
      (do (by-two nil) (by-five nil) (print (+ (by-two nil) (by-five nil))))
    (print (fold (fn count (fn x (+ count 1))) 0 (sieve (tail (range 3000)))))
    (print (checksum (sort (map (fn x (% (* x x 7) 10007)) (range 3000)))))
    (print (checksum (range 300000)))
    ; Each call makes a function that refers to itself.
    let triangle (fn n let sum (fn i (if i (+ i (sum (- i 1))) 0)) (sum n))
      (print (fold (fn total (fn x (+ total (triangle (% x 5))))) 0 (range 200000))))
