openapi: 3.0.3
info:
  title: Urmia
  version: "1"
  description: Both ends of every connection show a certificate for the cluster key. api.md says how, and describes frames.
paths:
  /v1/nodes:
    get:
      summary: List the nodes
      parameters: [{name: vitals, in: query, description: Also ask each for its load and disk, schema: {type: boolean}}]
      responses:
        "200": {description: The nodes, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Node"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/nodes/{name}:
    parameters: [{$ref: "#/components/parameters/Node"}]
    delete:
      summary: Forget a node that is down
      parameters: [{name: force, in: query, description: Go ahead even if the node has the only replica of an object, schema: {type: boolean}}]
      responses: {"200": {description: Done}, default: {$ref: "#/components/responses/Error"}}
  /v1/nodes/{name}/drain:
    parameters: [{$ref: "#/components/parameters/Node"}]
    put:
      summary: Move all copies off a node
      parameters: [{name: one_copy, in: query, description: Go ahead even if only one node will be left to hold copies, schema: {type: boolean}}]
      responses:
        "200": {description: No object needs the node, content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Let a node hold copies again
      responses: {"200": {description: Done}, default: {$ref: "#/components/responses/Error"}}
  /v1/vitals:
    get:
      summary: The figures of the runner that answers
      responses:
        "200": {description: Its figures, content: {application/json: {schema: {$ref: "#/components/schemas/Vitals"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/objects/put:
    post:
      summary: Store objects
      parameters: [{$ref: "#/components/parameters/Request"}, {name: copies, in: query, description: 0 is the default, schema: {type: integer, minimum: 0}}]
      requestBody: {required: true, description: Frames, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses: {"200": {description: The copies are synced and named}, default: {$ref: "#/components/responses/Error"}}
  /v1/objects/read:
    post:
      summary: Read objects or exported files
      requestBody: {$ref: "#/components/requestBodies/Names"}
      responses:
        "200": {description: Frames, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/objects/list:
    post:
      summary: List directories, names or globs
      requestBody: {$ref: "#/components/requestBodies/Names"}
      responses:
        "200":
          description: Lines of entries
          content: {application/x-ndjson: {schema: {type: array, items: {allOf: [{$ref: "#/components/schemas/Line"}, {properties: {value: {$ref: "#/components/schemas/Entry"}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/objects/remove:
    post:
      summary: Remove objects
      parameters: [{$ref: "#/components/parameters/Request"}]
      requestBody: {$ref: "#/components/requestBodies/Names"}
      responses: {"200": {description: Done}, default: {$ref: "#/components/responses/Error"}}
  /v1/objects/check:
    post:
      summary: Examine the copies of objects
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {below: {$ref: "#/components/schemas/Text"}, quick: {type: boolean}, repair: {type: boolean}}}
      responses:
        "200":
          description: Lines of problems, and then the sum
          content: {application/x-ndjson: {schema: {type: array, items: {allOf: [{$ref: "#/components/schemas/Line"}, {properties: {value: {$ref: "#/components/schemas/Finding"}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs:
    get:
      summary: List the jobs, the oldest first
      responses:
        "200": {description: Their statuses, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Status"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}:
    parameters: [{$ref: "#/components/parameters/Job"}]
    put:
      summary: Start a job, under a UUID that you choose
      description: A repeat does nothing. Another definition or other inputs under the same UUID are a conflict (409).
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses: {"200": {$ref: "#/components/responses/Receipt"}, default: {$ref: "#/components/responses/Error"}}
    get:
      summary: How a job stands
      responses:
        "200": {description: Its status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Forget an ended job and its result
      parameters: [{$ref: "#/components/parameters/Request"}]
      responses: {"200": {description: Done}, default: {$ref: "#/components/responses/Error"}}
  /v1/jobs/{id}/watch:
    parameters: [{$ref: "#/components/parameters/Job"}]
    get:
      summary: Follow a job to its end
      parameters: [{name: final, in: query, description: Send only the last status, schema: {type: boolean}}]
      responses:
        "200":
          description: Lines of statuses, and a blank line every 2 s
          content: {application/x-ndjson: {schema: {type: array, items: {allOf: [{$ref: "#/components/schemas/Line"}, {properties: {value: {$ref: "#/components/schemas/Status"}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/inputs:
    parameters: [{$ref: "#/components/parameters/Job"}]
    post:
      summary: Give an open job more inputs
      description: Other inputs under the same request UUID are a conflict (409).
      parameters: [{$ref: "#/components/parameters/Request"}]
      requestBody: {$ref: "#/components/requestBodies/Names"}
      responses: {"200": {$ref: "#/components/responses/Receipt"}, default: {$ref: "#/components/responses/Error"}}
  /v1/jobs/{id}/close:
    parameters: [{$ref: "#/components/parameters/Job"}]
    post:
      summary: Say that an open job gets no more inputs
      responses: {"200": {description: Done}, default: {$ref: "#/components/responses/Error"}}
  /v1/jobs/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/Job"}]
    post:
      summary: Stop a running job
      responses: {"200": {description: Done}, default: {$ref: "#/components/responses/Error"}}
components:
  parameters:
    Job: {name: id, in: path, required: true, schema: {type: string, format: uuid}}
    Node: {name: name, in: path, required: true, schema: {type: string}}
    Request: {name: request, in: query, description: Makes a repeat do nothing, schema: {type: string, format: uuid}}
  requestBodies:
    Names:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [names]
            properties: {names: {$ref: "#/components/schemas/Texts"}, deep: {type: boolean, description: Takes in all that is below a directory}}
  responses:
    Error: {description: An error, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Receipt: {description: The inputs are taken, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
  schemas:
    Text:
      description: A string, or bytes that are not UTF-8
      oneOf: [{type: string}, {type: object, required: [base64], additionalProperties: false, properties: {base64: {type: string}}}]
    Texts: {type: array, items: {$ref: "#/components/schemas/Text"}}
    Duration: {description: Such as "90s"; a number is seconds, oneOf: [{type: string}, {type: number}]}
    Size: {description: Such as "2GiB"; a number is bytes, oneOf: [{type: string}, {type: integer}]}
    Line: {type: object, description: One JSON line. The last has end., properties: {end: {type: boolean}, error: {$ref: "#/components/schemas/Error"}}}
    Error:
      type: object
      additionalProperties: false
      properties:
        code: {type: string, enum: [invalid, not_found, conflict, unavailable, internal]}
        message: {type: string}
    Node:
      type: object
      additionalProperties: false
      properties:
        name: {type: string}
        id: {type: string, format: uuid}
        addr: {type: string}
        up: {type: boolean}
        draining: {type: boolean}
        disk_full: {type: boolean, description: It gets tasks and replicas only if no other node can take them}
        slots: {type: integer}
        exports: {type: array, items: {type: string}}
        vitals: {$ref: "#/components/schemas/Vitals"}
    Vitals:
      type: object
      additionalProperties: false
      properties:
        busy_slots: {type: integer}
        disk_free: {type: integer}
        disk_size: {type: integer}
        goroutines: {type: integer}
        heap: {type: integer}
    Entry:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Text"}
        dir: {type: boolean}
        size: {type: integer}
        modified: {type: string, format: date-time}
        holders: {type: array, items: {type: string}}
    Finding:
      type: object
      additionalProperties: false
      properties:
        problem: {$ref: "#/components/schemas/Problem"}
        health: {$ref: "#/components/schemas/Health"}
    Problem:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Text"}
        good: {type: integer}
        wanted: {type: integer}
        copies: {type: object, additionalProperties: {type: string, enum: [good, damaged, missing, down]}}
    Health:
      type: object
      additionalProperties: false
      properties:
        objects: {type: integer}
        bytes: {type: integer}
        lacking: {type: integer}
        unreadable: {type: integer}
        copied: {type: integer}
    Request:
      type: object
      required: [owner, phases]
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Text"}
        owner: {$ref: "#/components/schemas/Text"}
        phases: {type: array, items: {$ref: "#/components/schemas/Phase"}}
        inputs: {$ref: "#/components/schemas/Texts"}
        range: {type: string}
        open: {type: boolean}
        save: {$ref: "#/components/schemas/Text"}
        resume: {type: boolean}
        header: {type: boolean}
        deadline: {$ref: "#/components/schemas/Duration"}
        keep_going: {type: boolean}
        hidden: {type: boolean, description: Include names that start with a dot in globs and directory inputs}
        utf8: {type: boolean, description: Commands treat text as UTF-8 characters instead of bytes}
    Phase:
      type: object
      additionalProperties: false
      properties:
        map: {$ref: "#/components/schemas/Text"}
        reduce: {$ref: "#/components/schemas/Text"}
        train: {$ref: "#/components/schemas/Text"}
        files: {$ref: "#/components/schemas/Texts"}
        init: {$ref: "#/components/schemas/Text"}
        env: {$ref: "#/components/schemas/Texts"}
        timeout: {$ref: "#/components/schemas/Duration"}
        task_memory: {$ref: "#/components/schemas/Size"}
        output_limit: {$ref: "#/components/schemas/Size"}
        ok_exit: {type: array, items: {type: integer}}
        retries: {type: integer}
        cpus: {type: integer}
        raw: {type: boolean}
        split: {$ref: "#/components/schemas/Size"}
        key: {type: integer}
        reducers: {type: integer}
        combine: {$ref: "#/components/schemas/Text"}
        workers: {type: integer}
        servers: {type: integer}
        staleness: {type: integer}
        from: {$ref: "#/components/schemas/Text"}
    Receipt:
      type: object
      additionalProperties: false
      properties:
        id: {type: string, format: uuid}
        inputs: {type: integer}
        notes: {type: array, items: {type: string}}
    Status:
      type: object
      additionalProperties: false
      properties:
        id: {type: string, format: uuid}
        name: {$ref: "#/components/schemas/Text"}
        owner: {$ref: "#/components/schemas/Text"}
        state: {type: string, enum: [running, done, failed, cancelled], description: A failed job that went past failed tasks has a partial result}
        created: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        open: {type: boolean}
        driver: {type: string}
        inputs: {type: integer}
        phases: {type: array, items: {$ref: "#/components/schemas/PhaseStatus"}}
        batches: {type: array, items: {$ref: "#/components/schemas/Batch"}}
        reruns: {type: integer}
        rerun_cause: {type: string}
        result: {$ref: "#/components/schemas/Text"}
        model: {$ref: "#/components/schemas/Text"}
        result_version: {type: string, format: uuid}
        model_version: {type: string, format: uuid}
        result_compressed: {type: boolean, description: The job's output was compressed to match the suffix of the result's name}
        error: {type: string}
        failures: {type: array, items: {$ref: "#/components/schemas/Failure"}}
        failure_count: {type: integer}
        failure_list: {$ref: "#/components/schemas/Text"}
    PhaseStatus:
      type: object
      additionalProperties: false
      properties:
        kind: {type: string, enum: [map, reduce, train]}
        command: {$ref: "#/components/schemas/Text"}
        total: {type: integer}
        tasks: {type: integer}
        failed: {type: integer}
        retries: {type: integer}
        local_bytes: {type: integer}
        remote_bytes: {type: integer}
        output_bytes: {type: integer}
        reported: {type: object, additionalProperties: {type: integer}}
        message: {$ref: "#/components/schemas/Text"}
        warned: {type: integer}
        warning: {$ref: "#/components/schemas/Text"}
        training: {$ref: "#/components/schemas/Training"}
        learning: {$ref: "#/components/schemas/Learning"}
        nodes: {type: object, additionalProperties: {$ref: "#/components/schemas/Counters"}}
    Counters:
      type: object
      additionalProperties: false
      properties:
        tasks: {type: integer}
        failed: {type: integer}
        retries: {type: integer}
        local_bytes: {type: integer}
        remote_bytes: {type: integer}
        output_bytes: {type: integer}
    Batch:
      type: object
      additionalProperties: false
      properties:
        node: {type: string}
        phase: {type: integer}
        start_ms: {type: integer}
        end_ms: {type: integer}
        running: {type: boolean}
        tasks: {type: integer}
        failed: {type: integer}
    Training:
      type: object
      additionalProperties: false
      properties:
        started: {type: boolean}
        round: {type: integer}
        ready: {type: boolean}
        tables: {type: array, items: {type: string}}
        pushes: {type: integer}
        pulls: {type: integer}
    Learning:
      type: object
      additionalProperties: false
      properties:
        rows: {type: integer}
        columns: {$ref: "#/components/schemas/Text"}
        epochs: {type: integer}
        checkpoints: {type: integer}
        checkpoint_time: {$ref: "#/components/schemas/Duration"}
        resumed: {type: integer}
        measure: {type: string}
        losses: {type: array, items: {$ref: "#/components/schemas/Epoch"}}
    Epoch:
      type: object
      additionalProperties: false
      properties:
        epoch: {type: integer}
        loss: {type: number}
        holdout: {type: number}
    Failure:
      type: object
      additionalProperties: false
      properties:
        phase: {type: integer}
        kind: {type: string, enum: [map, reduce, train]}
        input: {$ref: "#/components/schemas/Text"}
        node: {type: string}
        reason: {type: string}
        exit: {type: integer}
        stderr: {$ref: "#/components/schemas/Text"}
