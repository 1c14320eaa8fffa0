"""What the topics share: the results, statistics, and the rule that judges claims."""
