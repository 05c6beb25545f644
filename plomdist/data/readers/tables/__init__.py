"""Tables: delimited text, workbooks, Parquet and DataFrames."""
