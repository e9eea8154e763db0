# The refund needs approval. The agent has left by the time that the person decides, and is started again.
contract: approval-contract.yaml
speed: 100
# The first trial waits for Go to build the agent and the shop.
timeout: 15m

servers:
  shop: {command: [go, run, -C, ../agents, ./shop]}
providers: {openai: echo}
check: [go, run, -C, ../agents, ./shop, check]

cases:
  - name: approved
    person: {does: approve, after: 2m}
  - name: denied
    person: {does: deny, after: 2m, text: The teapot was not broken.}
  - name: nobody there
    person: {does: silent}
