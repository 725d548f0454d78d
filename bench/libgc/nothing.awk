# For timing start-up.
BEGIN { print "<html></html>" }
