extends: bank.yaml
budget: {max_run_calls: 2}
