openapi: 3.1.0
info:
  title: Setback step API
  version: "1"
  description: |
    Runs a tool under the recovery contract from any language. The server decides and records; the client calls
    the tool. Every request may be sent again, to any replica, if its reply does not come.
    Later versions may add fields to replies.
security:
  - agentToken: []
paths:
  /v1/steps/begin:
    post:
      operationId: beginStep
      summary: Begin a step, or go on after a pause
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/StepOpening"
                - $ref: "#/components/schemas/StepPosition"
      responses:
        "200": {$ref: "#/components/responses/StepInstruction"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/end:
    post:
      operationId: endAttempt
      summary: Report what came of an attempt or a status check
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [cursor, outcome]
              additionalProperties: false
              properties:
                cursor: {$ref: "#/components/schemas/StepCursor"}
                outcome: {$ref: "#/components/schemas/StepOutcome"}
      responses:
        "200": {$ref: "#/components/responses/StepInstruction"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/renew:
    post:
      operationId: renewLease
      summary: Say that an attempt is still out
      description: Send it every quarter of `lease_ms`, and before an attempt whose instruction was slow to arrive.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/StepPosition"}
      responses:
        "200":
          description: The lease's state
          content:
            application/json:
              schema:
                type: object
                required: [held]
                properties:
                  held:
                    type: boolean
                    description: If false, the lease has run out. Do not start the attempt; report it either way.
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/ack:
    post:
      operationId: acknowledgeResult
      summary: Say that a result has reached its caller
      description: Until then, an identical write counts as a repeat of this one, and gets the same result.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/StepPosition"}
      responses:
        "200": {$ref: "#/components/responses/StepEmpty"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/wait:
    post:
      operationId: waitForPerson
      summary: Wait until an escalation is decided or expires
      description: A long poll. Once the state is not `open`, begin the step afresh to learn what follows.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [escalation_id]
              additionalProperties: false
              properties:
                escalation_id: {$ref: "#/components/schemas/StepName"}
                timeout_ms:
                  type: integer
                  minimum: 0
                  default: 0
                  description: How long to hold the request, up to a minute.
      responses:
        "200":
          description: Where the escalation stands
          content:
            application/json:
              schema:
                type: object
                required: [state]
                properties:
                  state: {enum: [open, decided, expired, moot]}
                  choice: {type: string}
                  by: {type: string}
                  text: {type: string}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/peek:
    post:
      operationId: peekAtCall
      summary: Say whether a call would wait for a person, and ask for any approval that it needs
      description: It grants no attempt, and spends no approval.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [run, call]
              additionalProperties: false
              properties:
                run: {$ref: "#/components/schemas/StepRun"}
                call: {$ref: "#/components/schemas/StepCall"}
      responses:
        "200":
          description: The call waits if there is a failure
          content:
            application/json:
              schema:
                type: object
                properties:
                  failure: {$ref: "#/components/schemas/StepFailure"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/ask:
    post:
      operationId: askModel
      summary: Begin a question to a model, under the strategies
      description: Every later request about it must reach the same process.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [request_id, run, question]
              additionalProperties: false
              properties:
                request_id: {$ref: "#/components/schemas/StepRequestId"}
                run: {$ref: "#/components/schemas/StepRun"}
                question: {$ref: "#/components/schemas/StepQuestion"}
                parent: {$ref: "#/components/schemas/StepCursor"}
      responses:
        "200": {$ref: "#/components/responses/StepErrand"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/continue:
    post:
      operationId: continueAsking
      summary: Report what came of a question's errand
      description: With a `final` outcome, the client leaves the question.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [request_id, run_id, turn]
              additionalProperties: false
              properties:
                request_id: {$ref: "#/components/schemas/StepRequestId"}
                run_id: {type: string}
                turn: {type: integer, minimum: 0}
                outcome: {$ref: "#/components/schemas/StepOutcome"}
      responses:
        "200": {$ref: "#/components/responses/StepErrand"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/undos:
    post:
      operationId: listUndos
      summary: List the approved undos that a client with these tools is to carry out
      description: In order, begin each `call` in its `run`, and then finish that run.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                tools: {type: array, items: {$ref: "#/components/schemas/StepName"}}
      responses:
        "200":
          description: The undos, which may be none
          content:
            application/json:
              schema:
                type: object
                required: [undos]
                properties:
                  undos:
                    type: array
                    items:
                      type: object
                      required: [run, call]
                      properties:
                        run: {$ref: "#/components/schemas/StepRun"}
                        call: {$ref: "#/components/schemas/StepCall"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/runs/open:
    post:
      operationId: openRun
      summary: Start or resume a run
      description: Optional. A run's first step opens it too.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [run]
              additionalProperties: false
              properties:
                run: {$ref: "#/components/schemas/StepRun"}
      responses:
        "200":
          description: The run is open
          content:
            application/json:
              schema:
                type: object
                properties:
                  has_undos: {type: boolean, description: Approved undos are waiting. Ask for them before the run's steps.}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/runs/terms:
    post:
      operationId: readTerms
      summary: Say whether the contract would bar some answers as the run stands
      description: If so, hold a streamed answer until it has been checked.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [run]
              additionalProperties: false
              properties:
                run: {$ref: "#/components/schemas/StepRun"}
      responses:
        "200":
          description: The run's terms
          content:
            application/json:
              schema:
                type: object
                properties:
                  may_bar_answer: {type: boolean}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/runs/answer:
    post:
      operationId: answerRun
      summary: Record the answer that the agent is about to give, unless the contract bars it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [run]
              additionalProperties: false
              properties:
                run: {$ref: "#/components/schemas/StepRun"}
                text: {type: string}
                sources: {type: array, items: {type: string}}
      responses:
        "200":
          description: The answer is recorded, unless there is a failure
          content:
            application/json:
              schema:
                type: object
                properties:
                  failure: {$ref: "#/components/schemas/StepFailure"}
                  note: {type: string, description: Words that send a model back.}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/runs/finish:
    post:
      operationId: finishRun
      summary: End a run
      description: A later step with the same run id resumes it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [request_id, run]
              additionalProperties: false
              properties:
                request_id: {$ref: "#/components/schemas/StepRequestId"}
                run: {$ref: "#/components/schemas/StepRun"}
                failed: {type: boolean, description: The agent ended with an error.}
      responses:
        "200":
          description: How the run ended
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StepRunReport"}
        default: {$ref: "#/components/responses/StepRefusal"}
  /v1/steps/openapi.json:
    get:
      operationId: describeSteps
      summary: This description
      responses:
        "200":
          description: OpenAPI 3.1
          content:
            application/json:
              schema: {type: object}
components:
  securitySchemes:
    agentToken: {type: http, scheme: bearer}
  responses:
    StepInstruction:
      description: What to do next
      content:
        application/json:
          schema: {$ref: "#/components/schemas/StepInstruction"}
    StepErrand:
      description: What to do next about a question
      content:
        application/json:
          schema: {$ref: "#/components/schemas/StepErrand"}
    StepEmpty:
      description: Recorded
      content:
        application/json:
          schema: {type: object}
    StepRefusal:
      description: The request was refused. Repeat it after a 408, a 429 or a 5xx, and after no other status.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties:
                  code: {type: string}
                  message: {type: string}
  schemas:
    StepName:
      type: string
      minLength: 1
      maxLength: 512
      description: At most 512 bytes, with no control character.
    StepRequestId:
      $ref: "#/components/schemas/StepName"
      description: Random, and the same whenever this request is sent again.
    StepCursor:
      type: string
      description: Where the step stands. Opaque, and as private as the step's arguments. Send the latest one.
    StepPosition:
      type: object
      required: [cursor]
      additionalProperties: false
      properties:
        cursor: {$ref: "#/components/schemas/StepCursor"}
    StepRun:
      type: object
      required: [id]
      additionalProperties: false
      properties:
        id: {type: string, minLength: 1, maxLength: 1024, description: "At most 1,024 bytes, with no control character."}
        unnamed: {type: boolean, description: "The client made the id up, so a write in doubt also holds up equal calls in other runs."}
        execution:
          type: string
          description: |
            New each time that the program starts the run. The nth equal write with no `step` replays the nth of an earlier execution.
            Left out, an execution lasts until the run is opened or finished.
        task: {type: string}
        labels: {type: object, additionalProperties: {type: string}}
        customer_facing: {type: boolean}
        estimated_cost_usd: {type: number, minimum: 0}
        timeout_ms: {type: integer, minimum: 0}
    StepOpening:
      type: object
      required: [request_id, run, call]
      additionalProperties: false
      properties:
        request_id: {$ref: "#/components/schemas/StepRequestId"}
        run: {$ref: "#/components/schemas/StepRun"}
        call: {$ref: "#/components/schemas/StepCall"}
        parent:
          $ref: "#/components/schemas/StepCursor"
          description: The cursor of the attempt that this step is part of.
        open_cursors:
          type: boolean
          description: |
            Spares a client the echo of large arguments. It ends each of the step's cursors with `call.arguments`, as
            JSON in base64url without padding, before it sends that on.
    StepCall:
      type: object
      required: [tool]
      additionalProperties: false
      properties:
        tool: {$ref: "#/components/schemas/StepName"}
        arguments: {type: object, description: Numbers keep their digits. At most 8 MiB with those of the step's parents.}
        step:
          $ref: "#/components/schemas/StepName"
          description: The step's id within its parent. A finished write with this id is replayed.
        call_id:
          $ref: "#/components/schemas/StepName"
          description: A model's id for the call. An equal write with the same one is a repeat, and another id makes no new action.
        effect:
          enum: [read, idempotent, write, irreversible]
          description: What the tool does, where the contract does not say.
        keep: {type: boolean, description: Store a read's result for a resumed run.}
        by_model:
          type: boolean
          description: A model chose the call. Later calls may be its retries, and a result that is an error is a failure.
        tools:
          type: array
          items: {$ref: "#/components/schemas/StepName"}
          description: The other tools that the client can call, as status checks and fallbacks.
        max_attempts: {type: integer, minimum: 0, description: Tightens the contract's limit.}
        undoes: {type: string, description: "The write that the call takes back, as `/v1/steps/undos` gave it."}
    StepOutcome:
      type: object
      description: Facts about an attempt. An empty object is a success whose result is not recorded.
      additionalProperties: false
      properties:
        output: {description: "The result, or the body of a failed reply, as any JSON value."}
        error: {type: string, description: "If not empty, the attempt failed."}
        error_class: {type: string, description: "Give it only if the tool says so: one that names a refusal allows a resend."}
        effect:
          $ref: "#/components/schemas/StepEffect"
          description: For a failed write, and only if the tool says so. Left out, it follows from the other facts, and never from words.
        http_status: {type: integer, minimum: 0, maximum: 599}
        headers: {type: object, additionalProperties: {type: string}}
        retry_after_ms: {type: integer, minimum: 0}
        final: {type: boolean, description: The caller has gone. Nothing more is to be tried.}
        skipped: {type: boolean, description: The function was never called.}
        suspended:
          type: boolean
          description: |
            The function has handed the call back to its framework, which will make it again. Nothing is held against the
            call, unless the tool is a write and `effect` is not `not_occurred`.
        exception: {$ref: "#/components/schemas/StepException"}
        nested:
          $ref: "#/components/schemas/StepFailure"
          description: The failure of a nested step that ended this attempt. Its recovery is not repeated.
        cost_usd:
          type: number
          minimum: 0
          maximum: 1000000000000
          description: What the attempt cost, without its nested steps. It is charged to the step's budget and the run's.
        input_tokens: {type: integer, minimum: 0, maximum: 1000000000000, description: Charged to the step's budget.}
        output_tokens: {type: integer, minimum: 0, maximum: 1000000000000, description: Charged to the step's budget.}
    StepException:
      type: object
      description: What the function raised.
      additionalProperties: false
      properties:
        types: {type: array, items: {type: string}, description: "The names of its classes and their bases, and of its causes'."}
        method: {type: string, description: "That of the HTTP request that failed, in capitals."}
        redirected: {type: boolean, description: An earlier request was answered with a redirect.}
        retried: {type: boolean, description: "A library had tried the request before, and that try may have reached the server."}
        writes_sent: {type: integer, minimum: 0, description: "How many of the attempt's HTTP requests left, other than GETs and HEADs."}
    StepQuestion:
      type: object
      required: [api, request]
      additionalProperties: false
      properties:
        step: {$ref: "#/components/schemas/StepName"}
        api: {enum: [openai-chat, openai-responses, anthropic-messages]}
        request: {type: object, description: "The body, as the API defines it. It names a model, and asks for no stream."}
        schema: {description: A JSON Schema for the answer.}
        validates: {type: boolean, description: The client judges each reply that has passed the schemas.}
    StepErrand:
      type: object
      required: [action, turn]
      properties:
        action:
          enum: [send, validate, pause, done, stop, pass]
          description: |
            - `send`: send `request` to the provider, then `continue` with its reply as the outcome's `output`.
            - `validate`: judge `reply`, then `continue`. The outcome's `error` rejects it, and the model is told those words.
            - `pause`: `continue` at once, with no outcome.
            - `done`: return `reply`.
            - `stop`: raise `failure`.
            - `pass`: the server only records. Raise what the attempt did.
        turn: {type: integer, description: Goes in the next request.}
        request: {type: object}
        timeout_ms: {type: integer}
        reply: {$ref: "#/components/schemas/StepModelReply"}
        degraded: {$ref: "#/components/schemas/StepDegraded"}
        failure: {$ref: "#/components/schemas/StepFailure"}
    StepModelReply:
      type: object
      required: [text, calls, items, model, stop, input_tokens, output_tokens]
      properties:
        text: {type: string}
        calls:
          type: array
          items:
            type: object
            properties: {id: {type: string}, name: {type: string}, arguments: {type: string}}
        items: {type: array, description: "The reply in the API's own form, to add to the conversation."}
        model: {type: string}
        stop: {type: string}
        input_tokens: {type: integer}
        output_tokens: {type: integer}
    StepDegraded:
      type: array
      items:
        type: object
        required: [decision, detail]
        properties:
          decision: {type: string}
          detail: {type: string}
    StepEffect: {enum: [occurred, not_occurred, partial, unknown]}
    StepInstruction:
      type: object
      required: [action]
      properties:
        action:
          enum: [send, check, pause, done, stop, pass]
          description: |
            - `send`: call `tool`, then `end`.
            - `check`: call `tool`, a read that shows whether a write took effect, then `end`.
            - `pause`: sleep for `delay_ms`, then `begin` with the cursor.
            - `done`: return the latest attempt's result or, if `replayed`, `result`.
            - `stop`: raise `failure`, which may be a wait for a person.
            - `pass`: the server only records. Return or raise what the attempt did.
        cursor: {$ref: "#/components/schemas/StepCursor"}
        tool: {type: string}
        arguments: {type: object, description: To be sent in place of the step's own.}
        idempotency_key: {type: string}
        attempt: {type: integer, minimum: 1}
        answer: {type: string, description: What a person said to the step's question.}
        interest:
          enum: [success, nothing]
          description: |
            If the attempt succeeds, spends nothing and has no nested step, the step is done, and its `output` can be left out.
            With `success`, the `end` need only be answered before the run is finished. With `nothing`, it need not be sent.
        lease_ms: {type: integer, description: "If set, `renew` while the attempt is out."}
        timeout_ms: {type: integer, description: "The contract's limit on the attempt. Past it, report a timeout."}
        delay_ms: {type: integer}
        progress: {type: string, description: "Words for a person, such as `retrying 2 / 3`."}
        replayed: {type: boolean}
        needs_ack: {type: boolean, description: "Send `ack` on returning the result or, for a nested step with no id, when the outermost step returns."}
        result: {description: The stored result. It is absent if the write took effect but its reply was lost.}
        evidence: {description: The reply of the status check that showed a lost write to have taken effect.}
        degraded: {$ref: "#/components/schemas/StepDegraded"}
        note: {type: string, description: "What to tell a model that chose the call, after its result or in place of a lost one."}
        failure: {$ref: "#/components/schemas/StepFailure"}
        injected:
          $ref: "#/components/schemas/StepOutcome"
          description: In a drill, the outcome that stands in for the latest attempt's. Act as if the tool had given it.
    StepFailure:
      type: object
      required: [run_id, tool, error_class, record, reason, lifts, waiting, refused, attempts, attempts_left, summary, diagnosis]
      properties:
        run_id: {type: string}
        step: {type: string}
        tool: {type: string}
        error_class: {type: string}
        record:
          type: object
          required: [location, effect, retry, next]
          properties:
            location: {type: string}
            effect: {$ref: "#/components/schemas/StepEffect"}
            retry: {type: string}
            next: {type: string}
        message: {type: string, description: "What the tool said, with secrets masked."}
        reason: {type: string, description: Why recovery ended.}
        lifts: {type: string, description: What would let the step go on.}
        waiting: {type: boolean, description: The step is held for a person. It has not failed.}
        refused: {type: boolean, description: Nothing was sent this time.}
        attempts: {type: integer}
        attempts_left: {type: integer, description: It is -1 if the contract sets no limit.}
        answer: {type: string, description: What a person said to the question that the tool has asked again.}
        replan: {type: boolean, description: The caller may carry on without the tool if it says so.}
        retry_after_ms: {type: integer}
        escalation_id: {type: string}
        summary: {type: string, description: The failure in words for a person.}
        diagnosis: {type: string, description: Words for a model. They follow `message`.}
    StepRunReport:
      type: object
      required: [status, effects, open]
      properties:
        status: {enum: [succeeded, partial, waiting, failed, unknown]}
        stop_reason: {enum: [error, missing_information, control]}
        effects:
          type: array
          description: What the run has done to the world, or may have.
          items:
            type: object
            required: [tool, effect]
            properties:
              step: {type: string}
              tool: {type: string}
              arguments: {type: string, description: "The start of them, masked."}
              effect: {$ref: "#/components/schemas/StepEffect"}
              cleanup: {type: string}
        open:
          type: array
          description: The steps that stopped and have not succeeded since.
          items: {$ref: "#/components/schemas/StepFailure"}
