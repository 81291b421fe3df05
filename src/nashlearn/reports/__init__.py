"""What the commands write: terminal tables, CSV files and HTML reports, with the plots that only they need."""
