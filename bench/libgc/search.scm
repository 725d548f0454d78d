;;; A search engine. It keeps a window of documents and an inverted index, over 100 MiB in all, and
;;; answers queries while new documents replace old ones.
(use-modules (srfi srfi-1) (srfi srfi-9))

(define window 36000)
(define vocabulary 20000)
(define steps 20000)

(define seed 1)
(define (draw limit)
  (set! seed (modulo (* seed 48271) 2147483647))
  (modulo seed limit))

(define-record-type <document>
  (make-document title text terms)
  document?
  (title document-title)
  (text document-text)
  (terms document-terms))

(define words (list->vector (map (lambda (n) (number->string (* n 7919) 36)) (iota vocabulary))))
(define documents (make-vector window #f))
;; For each word, (document number . weight), newest first.
(define postings (make-vector vocabulary '()))

(define (add-document! number)
  (let* ((terms (list-tabulate 24 (lambda (_) (draw vocabulary))))
         (title (string-join (map (lambda (term) (vector-ref words term)) (take terms 4)))))
    (vector-set! documents (modulo number window)
                 (make-document title (string-pad-right title (+ 500 (draw 2400))) terms))
    (for-each (lambda (term)
                (vector-set! postings term (acons number (+ 1 (draw 9)) (vector-ref postings term))))
              terms)))

;; Also drops the postings of documents that have left the window.
(define (current-postings! term oldest)
  (let ((kept (take-while (lambda (posting) (>= (car posting) oldest)) (vector-ref postings term))))
    (vector-set! postings term kept)
    kept))

(define (combine a b)
  (cond ((null? a) b)
        ((null? b) a)
        ((> (caar a) (caar b)) (cons (car a) (combine (cdr a) b)))
        ((< (caar a) (caar b)) (cons (car b) (combine a (cdr b))))
        (else (acons (caar a) (+ (cdar a) (cdar b)) (combine (cdr a) (cdr b))))))

(define (best-titles terms oldest)
  (let* ((hits (fold combine '() (map (lambda (term) (current-postings! term oldest)) terms)))
         (scored (map (lambda (hit) (cons (car hit) (* (cdr hit) (/ (- (car hit) oldest) 1e5)))) hits))
         (best (fold (lambda (hit leaders)
                       (if (> (cdr hit) (cdar leaders)) (cons hit leaders) leaders))
                     (list (cons oldest 0.0))
                     scored)))
    (map (lambda (hit) (document-title (vector-ref documents (modulo (car hit) window)))) best)))

(for-each add-document! (iota window))
(let serve ((step 0) (checksum 0) (longest 0))
  (if (< step steps)
      (let ((start (get-internal-real-time)))
        (add-document! (+ window step))
        (let ((page (string-join (best-titles (list (draw vocabulary) (draw vocabulary)) (+ step 1)))))
          (serve (+ step 1)
                 (modulo (+ (* checksum 31) (string-length page)) 1000003)
                 (max longest (- (get-internal-real-time) start)))))
      (begin
        (format #t "~a queries, checksum ~a~%" steps checksum)
        (format (current-error-port) "longest step: ~a ms~%"
                (/ (* longest 1e3) internal-time-units-per-second)))))
