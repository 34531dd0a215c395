"""What the API server does with a new object: defaults, admission, LimitRanges and quotas."""
