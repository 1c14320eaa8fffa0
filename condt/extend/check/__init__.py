"""The contract that every method must meet, which `condt check` tests."""
