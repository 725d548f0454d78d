;;; A shop's database, over 100 MiB of customers and their recent orders. Each transaction places an
;;; order, drops the customer's oldest, and draws up a statement.

(defconstant +customers+ 34000)
(defconstant +orders-kept+ 4)
(defconstant +transactions+ 50000)

(defvar *seed* 1)
(defun draw (limit)
  (mod (setf *seed* (mod (* *seed* 48271) 2147483647)) limit))

(defstruct line product quantity price)
(defstruct order number lines)
(defstruct customer name orders)

(defvar *customers* (make-hash-table :size (* 2 +customers+)))

(defun new-order (number)
  (make-order :number number
              :lines (loop repeat (+ 3 (draw 7))
                           collect (make-line :product (draw 40)
                                              :quantity (1+ (draw 5))
                                              :price (/ (draw 10000) 100d0)))))

(defun statement (customer)
  "What the customer has spent on each product, most first."
  (let ((totals '()))
    (dolist (line (mapcan (lambda (order) (copy-list (order-lines order))) (customer-orders customer)))
      (let ((entry (or (assoc (line-product line) totals)
                       (first (push (cons (line-product line) 0d0) totals)))))
        (incf (cdr entry) (* (line-quantity line) (line-price line)))))
    (stable-sort totals #'> :key #'cdr)))

(defun transact (number)
  (let ((customer (gethash (draw +customers+) *customers*)))
    (setf (customer-orders customer) (cons (new-order number) (butlast (customer-orders customer))))
    (+ (length (customer-name customer)) (round (cdr (first (statement customer)))))))

(dotimes (id +customers+)
  (setf (gethash id *customers*)
        (make-customer :name (concatenate 'string "customer " (princ-to-string id))
                       :orders (loop repeat +orders-kept+ collect (new-order 0)))))

(loop for number below +transactions+
      for start = (get-internal-real-time)
      sum (transact number) into checksum
      maximize (- (get-internal-real-time) start) into longest
      finally (format t "~d transactions, checksum ~d~%" +transactions+ checksum)
              (format *error-output* "longest step: ~,3f ms~%"
                      (/ (* longest 1000) internal-time-units-per-second)))
