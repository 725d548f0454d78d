;;; Fills and refills hash tables on three threads, and runs a child process between.
(defun work (seed)
  (let ((table (make-hash-table)))
    (dotimes (i 3000)
      (setf (gethash (mod (* i 7919) 800) table)
            (loop for k below 12 collect (cons (expt (+ seed i) k) (make-string k)))))
    (loop for entry being the hash-values of table sum (reduce #'+ entry :key #'car))))

(print (work 1))
(print (nth-value 1 (ext:run-program "true" '())))
(print (mapcar #'mp:process-join
               (loop for seed in '(2 3) collect (mp:process-run-function "worker" #'work seed))))
(format t "~%done~%")
