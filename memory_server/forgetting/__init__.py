"""Making a forgotten fact stay forgotten: in replies that repeat it, in files, against resends."""
