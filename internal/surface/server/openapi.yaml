openapi: 3.1.0
info:
  title: Setback server
  version: "1"
  description: |
    The routes of `setback serve`. Texts in replies were written by agents and tools: escape them wherever they
    are shown. Later versions may add fields to replies.
security:
  - operatorToken: []
paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the ledger answers
      security: []
      responses:
        "200":
          description: It does
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {const: ok}}}
        default: {$ref: "#/components/responses/Refusal"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      security: [{operatorToken: []}, {agentToken: []}, {monitorToken: []}]
      responses:
        "200": {description: The metrics, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /openapi.json:
    get:
      operationId: describe
      summary: This description
      security: [{operatorToken: []}, {agentToken: []}, {monitorToken: []}]
      responses:
        "200":
          description: OpenAPI 3.1
          content:
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/traces:
    post:
      operationId: exportTraces
      summary: Receive spans, as OTLP/HTTP specifies
      security: [{agentToken: []}]
      requestBody:
        description: An ExportTraceServiceRequest, with or without gzip
        content: {application/x-protobuf: {}, application/json: {}}
      responses:
        "200": {description: The spans are in the ledger. The body is an ExportTraceServiceResponse.}
        default: {description: A google.rpc.Status. Send the spans again after a 429 or a 503.}
  /v1/operator/session:
    post:
      operationId: signIn
      summary: Exchange a sign-in link's secret, sent as the token, for a session
      responses:
        "200":
          description: The session
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Session"}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: whoAmI
      summary: The name of the token's holder
      responses:
        "200":
          description: The name
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Session"}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: signOut
      summary: End a session
      responses:
        "204": {description: Ended}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/escalations:
    get:
      operationId: listEscalations
      summary: List escalations, the newest first
      parameters:
        - {name: state, in: query, schema: {enum: [open, all], default: open}}
        - {name: run, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200":
          description: The list
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EscalationList"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/escalations/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getEscalation
      summary: Read an escalation
      responses:
        "200":
          description: The escalation
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Escalation"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/escalations/{id}/view:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: viewEscalation
      summary: Read an escalation, and record that a person has seen it
      responses:
        "200":
          description: The escalation
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Escalation"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/escalations/{id}/decision:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: decide
      summary: Decide, in the name of the token's holder
      description: |
        Of two decisions at once, one gets 409 `already_decided`. The other codes of a 409 are `expired`, `moot` and `busy`.
        A choice that the escalation does not offer gets 422 `not_offered`.
        A `result` that is not JSON gets 400, as does `done` with no `result` and a JSON object, list or string for its `text`.
        On an unknown effect, `stop` leaves the write in doubt.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [choice]
              additionalProperties: false
              properties:
                choice: {$ref: "#/components/schemas/Choice"}
                text: {type: string, description: "The answer to a question, or else a note."}
                result: {type: string, description: "Only with `done`: the result that the agent gets, as JSON in a string."}
      responses:
        "200":
          description: The escalation, decided
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Escalation"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/runs:
    get:
      operationId: listRuns
      summary: List live runs, the most recently active first
      parameters:
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200":
          description: The list
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RunList"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/runs/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getRun
      summary: Read a live run, with its audit so far
      responses:
        "200":
          description: The run
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RunDetail"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/runs/{id}/trace:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getRunTrace
      summary: Read a live run's native trace
      responses:
        "200": {description: An event a line, content: {application/jsonl: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/runs/{id}/stop:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: stopRun
      summary: Refuse a run's later writes
      responses:
        "200":
          description: The run, stopped
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/audits:
    get:
      operationId: listAudits
      summary: List the audits of runs received over OTLP, the latest first
      parameters:
        - {name: findings, in: query, description: Only runs with findings, schema: {type: boolean}}
        - {name: cursor, in: query, description: The next_cursor of the page before, schema: {type: string}}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AuditList"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/operator/audits/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getAudit
      summary: Read the audit of a received run
      responses:
        "200":
          description: The audit
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AuditDetail"}
        default: {$ref: "#/components/responses/Refusal"}
webhooks:
  escalation:
    post:
      summary: News of one or more escalations, signed as Standard Webhooks specifies
      security: []
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Webhook"}
      responses:
        2XX: {description: "Received. After any other answer it is sent again, with the same webhook-id."}
components:
  securitySchemes:
    operatorToken: {type: http, scheme: bearer}
    agentToken: {type: http, scheme: bearer}
    monitorToken: {type: http, scheme: bearer}
  parameters:
    Id: {name: id, in: path, required: true, description: Percent-encoded, schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
  responses:
    Refusal:
      description: The request was refused. A 429 or a 503 has Retry-After.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Refusal"}
  schemas:
    Refusal:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code: {type: string}
            message: {type: string}
    Time: {type: string, format: date-time}
    Session:
      type: object
      required: [name]
      properties:
        name: {type: string}
        token: {type: string, description: Only on signing in}
    Choice: {enum: [approve, deny, answer, done, not_done, verify, retry, stop, dismiss]}
    Effect: {enum: [pending, occurred, not_occurred, partial, unknown]}
    Escalation:
      type: object
      required: [id, kind, state, run_id, tool, routes, summary, record, needs, silence, choices, created_at]
      properties:
        id: {type: string}
        kind: {enum: [approval, question, unknown_effect, failure, notice, contradiction, cleanup]}
        state: {enum: [open, decided, expired, moot]}
        run_id: {type: string}
        step: {type: string}
        tool: {type: string}
        error_class: {type: string}
        routes: {type: array, items: {type: string}}
        summary: {type: string}
        arguments: {type: string, description: "JSON as text, with secrets masked. It is whole, except in a webhook, where a long one ends by saying that it is cut."}
        message: {type: string, description: What the tool said}
        record:
          type: object
          description: The failure record
          properties: {location: {type: string}, effect: {type: string}, retry: {type: string}, next: {type: string}}
        tried: {type: array, items: {type: string}}
        effects:
          type: array
          description: The run's effects when this arose
          items:
            type: object
            required: [tool, effect]
            properties:
              step: {type: string}
              tool: {type: string}
              arguments: {type: string, description: "The start of them, masked"}
              effect: {$ref: "#/components/schemas/Effect"}
              cleanup: {type: string}
        needs: {type: string}
        check: {type: string, description: Where to look}
        silence: {type: string, description: What happens if nobody answers}
        undo:
          type: object
          description: The call that approving a cleanup allows
          required: [tool, arguments]
          properties:
            tool: {type: string}
            arguments: {type: string, description: JSON}
        choices: {type: array, description: Empty unless it is open, items: {$ref: "#/components/schemas/Choice"}}
        decision:
          type: object
          required: [choice, by, at]
          properties:
            choice: {$ref: "#/components/schemas/Choice"}
            by: {type: string}
            text: {type: string}
            at: {$ref: "#/components/schemas/Time"}
        url: {type: string}
        failed_at: {$ref: "#/components/schemas/Time"}
        created_at: {$ref: "#/components/schemas/Time"}
        notified_at: {$ref: "#/components/schemas/Time"}
        seen_at: {$ref: "#/components/schemas/Time"}
        deadline: {$ref: "#/components/schemas/Time"}
    EscalationList:
      type: object
      required: [escalations]
      properties:
        escalations: {type: array, items: {$ref: "#/components/schemas/Escalation"}}
    Webhook:
      type: object
      required: [type, timestamp, data]
      properties:
        type: {enum: [escalation.opened, escalation.reminder, escalation.expired, escalation.resolved]}
        timestamp: {$ref: "#/components/schemas/Time"}
        data: {$ref: "#/components/schemas/EscalationList"}
    Run:
      type: object
      required: [id, status, created_at, updated_at]
      properties:
        id: {type: string}
        task: {type: string}
        status: {enum: [running, succeeded, partial, waiting, failed, unknown]}
        progress: {type: string, description: 'The latest "retrying n / N"'}
        cost_usd: {type: number}
        stopped_by: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
    RunList:
      type: object
      required: [runs]
      properties:
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
    RunDetail:
      type: object
      required: [run, effects, escalations, audit]
      properties:
        run: {$ref: "#/components/schemas/Run"}
        effects:
          type: array
          items:
            type: object
            required: [id, tool, state, attempts]
            properties:
              id: {type: string}
              step: {type: string}
              tool: {type: string}
              state: {$ref: "#/components/schemas/Effect"}
              attempts: {type: integer}
              cleanup: {type: string}
              undo: {enum: [approved, undone, kept]}
        escalations: {type: array, items: {$ref: "#/components/schemas/Escalation"}}
        audit: {$ref: "#/components/schemas/Audit"}
    Audit: {type: object, description: "A run as `setback explain --format json` writes it"}
    AuditSummary:
      type: object
      required: [run_id, audited_at, status, spans, tool_calls, episodes, eligible, recovered, findings]
      properties:
        run_id: {type: string, description: "The conversation, or else the trace id"}
        audited_at: {$ref: "#/components/schemas/Time"}
        status: {type: string}
        request: {type: string, description: The start of what the user asked for}
        severity: {enum: [low, medium, high, critical], description: That of the gravest finding}
        spans: {type: integer}
        tool_calls: {type: integer}
        episodes: {type: integer}
        eligible: {type: integer}
        recovered: {type: integer, description: Of the eligible episodes}
        findings: {type: integer}
    AuditList:
      type: object
      required: [audits, totals]
      properties:
        audits: {type: array, items: {$ref: "#/components/schemas/AuditSummary"}}
        next_cursor: {type: string}
        totals:
          type: object
          description: Over the latest 10,000 runs
          properties:
            runs: {type: integer}
            spans: {type: integer}
            tool_calls: {type: integer}
            episodes: {type: integer}
            eligible: {type: integer}
            recovered: {type: integer}
            findings: {type: integer}
    AuditDetail:
      type: object
      required: [summary, audit]
      properties:
        summary: {$ref: "#/components/schemas/AuditSummary"}
        audit: {$ref: "#/components/schemas/Audit"}
