# yaml-language-server: $schema=../../schema/contract.schema.json
# A stricter contract for the shop, under which its refunds need a person's approval.
version: 1

tools:
  - {match: issue_refund, effect: irreversible, identity: {arguments: [order_id]}, approval_when: args.amount > 25}
  - {match: "*", effect: read}
