"""The contract that every method must keep, which `condt check` tests."""
