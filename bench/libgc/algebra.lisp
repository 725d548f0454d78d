;;; Computer algebra: powers and derivatives of sparse polynomials in four variables, with exact
;;; coefficients. A polynomial is a list of (exponents . coefficient), highest first, and the
;;; exponents are packed a byte each.

(defun add (a b)
  (loop while (and a b)
        for order = (- (caar a) (caar b))
        for term = (cond ((plusp order) (pop a))
                         ((minusp order) (pop b))
                         (t (cons (caar a) (+ (cdr (pop a)) (cdr (pop b))))))
        unless (zerop (cdr term)) collect term into sum
        finally (return (nconc sum (or a b)))))

(defun scale (polynomial factor)
  (loop for (exponents . coefficient) in polynomial
        collect (cons (+ exponents (car factor)) (* coefficient (cdr factor)))))

(defun multiply (a b)
  (reduce #'add (mapcar (lambda (term) (scale a term)) b) :initial-value nil))

(defun power (polynomial n)
  (if (= n 1) polynomial (multiply (power polynomial (1- n)) polynomial)))

(defun derivative (polynomial variable)
  (loop for (exponents . coefficient) in polynomial
        for n = (ldb (byte 8 (* 8 variable)) exponents)
        when (plusp n) collect (cons (- exponents (ash 1 (* 8 variable))) (* n coefficient))))

(defun linear (&rest coefficients)
  (loop for coefficient in coefficients
        for exponents in '(#x1000000 #x10000 #x100 1 0)
        collect (cons exponents coefficient)))

(dotimes (turn 8)
  (let* ((f (power (linear 1009 -2003 (+ 3001 turn) 4001 1) 12))
         (g (power (linear 7 5 -3 2 (+ 11 turn)) 5))
         (result (derivative (multiply f g) (mod turn 4))))
    (format t "~d terms, sum ~d~%" (length result) (reduce #'+ result :key #'cdr))))
