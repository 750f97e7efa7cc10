"""Read CSV, Excel, OpenDocument and Parquet files into typed rows."""
