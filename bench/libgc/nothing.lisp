;;; For timing start-up.
