;;; Two threads each write news feeds as XML, parse them with Guile's SXML, and summarise them.
(use-modules (ice-9 match) (ice-9 threads) (srfi srfi-1) (sxml simple))

(define (feed number)
  `(feed ,@(list-tabulate
            40
            (lambda (entry)
              (let ((key (* (+ number 1) (+ entry 7))))
                `(entry (@ (id ,(number->string key)))
                        (title ,(string-append "Report " (number->string key 36) " & notes"))
                        (author ,(string-append "writer" (number->string (modulo key 13))))
                        (body ,@(list-tabulate
                                 3 (lambda (n) `(p "Reading " (em ,(number->string (* key n))) "."))))))))))

(define (words-by-author document)
  (match document
    (('*TOP* ('feed entries ...))
     (map (match-lambda
            (('entry _ _ ('author name) body)
             (cons name (length (string-split (sxml->string body) #\space)))))
          entries))))

(define (digest first count)
  (let ((totals (make-hash-table)))
    (do ((number first (+ number 1))) ((= number (+ first count)))
      (let ((text (call-with-output-string (lambda (port) (sxml->xml (feed number) port)))))
        (for-each (match-lambda
                    ((name . words) (hash-set! totals name (+ words (hash-ref totals name 0)))))
                  (words-by-author (xml->sxml text)))))
    (sort (hash-map->list cons totals) (lambda (a b) (string<? (car a) (car b))))))

(for-each (lambda (thread) (write (join-thread thread)) (newline))
          (map (lambda (first) (call-with-new-thread (lambda () (digest first 150)))) '(0 1000)))
