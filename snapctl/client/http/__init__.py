"""HTTP to the API server: connections, retries, decoding of answers, and API errors."""
