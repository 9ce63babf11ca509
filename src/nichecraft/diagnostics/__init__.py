"""The audit: whether some records can support a map."""
