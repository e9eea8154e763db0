version: 1
tools:
  - {match: mail, effect: irreversible, ignore_arguments: [signature]}
  - {match: refund, effect: irreversible, identity: {arguments: [order, line]}}
  - {match: charge, effect: write, idempotency: {argument: key, retention: 36500d}}
  - {match: "ship*", effect: write, ignore_arguments: [signature]}
  - {match: wire, effect: irreversible, approval_when: args.amount > 500}
fallback_rules: [{from: ship, to: ship_by_post, allowed_when: [rate_limited], after_failures: 1}]
backoff: {initial: 1ms}
breaker: {failures: 0}
# What is stored must still stand whenever the tests are run.
escalation: {expires_after: 36500d}
