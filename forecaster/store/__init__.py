"""What is kept between runs: a SQLite ledger, Parquet counts and a cache of model output."""
