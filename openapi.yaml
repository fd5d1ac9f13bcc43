openapi: 3.1.0
info:
  title: widelane
  description: Trains and serves support vector machines.
  license:
    name: MIT
    identifier: MIT
  version: 0.1.0
paths:
  /health:
    get:
      tags:
      - operations
      summary: Whether the process is alive
      operationId: health
      responses:
        '200':
          description: Alive
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Status'
              example:
                status: ok
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters: []
  /jobs:
    get:
      tags:
      - jobs
      summary: List the trainings
      description: Newest first, whether waited for or not.
      operationId: list_jobs
      responses:
        '200':
          description: A page of jobs
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
              example:
                jobs:
                - id: 1a2b3c4d5e60123456789abc
                  state: running
                  model: street
                  version: null
                  progress:
                    phase: training
                    machines_done: 0
                    machines: 1
                    candidates_done: 0
                    candidates: 0
                    iterations: 2
                    kernel_values: 9
                    gap: 0.4
                    tol: 0.001
                  error: null
                  waited: false
                  attempts: 1
                  created_at: 2027-01-02T09:30:00.000Z
                  finished_at: null
                next: null
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: model
        in: query
        description: Only this model's jobs.
        schema:
          type: string
      - name: state
        in: query
        description: Only jobs in this state.
        schema:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
      - name: limit
        in: query
        description: 'The most items to list: 100 by default, 1000 at most.'
        schema:
          type: integer
          minimum: 0
      - name: cursor
        in: query
        description: The `next` of the page before.
        schema:
          type: string
      security:
      - key: []
      - {}
  /jobs/{id}:
    get:
      tags:
      - jobs
      summary: Describe a job
      operationId: describe_job
      responses:
        '200':
          description: The job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
              example:
                id: 1a2b3c4d5e60123456789abc
                state: running
                model: street
                version: null
                progress:
                  phase: training
                  machines_done: 0
                  machines: 1
                  candidates_done: 0
                  candidates: 0
                  iterations: 2
                  kernel_values: 9
                  gap: 0.4
                  tol: 0.001
                error: null
                waited: false
                attempts: 1
                created_at: 2027-01-02T09:30:00.000Z
                finished_at: null
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: 1a2b3c4d5e60123456789abc
      security:
      - key: []
      - {}
  /jobs/{id}/cancel:
    post:
      tags:
      - jobs
      summary: Cancel a job
      description: It stops within a second and publishes nothing. A job that has succeeded or failed is a 409.
      operationId: cancel_job
      responses:
        '200':
          description: The cancelled job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
              example:
                id: 1a2b3c4d5e60123456789abc
                state: cancelled
                model: street
                version: null
                progress:
                  phase: training
                  machines_done: 0
                  machines: 1
                  candidates_done: 0
                  candidates: 0
                  iterations: 2
                  kernel_values: 9
                  gap: 0.4
                  tol: 0.001
                error: null
                waited: false
                attempts: 1
                created_at: 2027-01-02T09:30:00.000Z
                finished_at: null
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: 1a2b3c4d5e60123456789abc
      security:
      - key: []
      - {}
  /jobs/{id}/events:
    get:
      tags:
      - jobs
      summary: Follow a job
      description: |-
        Each server-sent event holds the job as JSON, whenever it has changed. The stream ends with the
        job, or when this server drains or loses its database; a client then connects again.
      operationId: follow_job
      responses:
        '200':
          description: Server-sent events
          content:
            text/event-stream:
              example: |+
                data: {"id":"1a2b3c4d5e60123456789abc","state":"running","model":"street","version":null,"progress":{"phase":"training","machines_done":0,"machines":1,"candidates_done":0,"candidates":0,"iterations":2,"kernel_values":9,"gap":0.4,"tol":0.001},"error":null,"waited":false,"attempts":1,"created_at":"2027-01-02T09:30:00.000Z","finished_at":null}

        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: 1a2b3c4d5e60123456789abc
      security:
      - key: []
      - {}
  /metrics:
    get:
      tags:
      - operations
      summary: Prometheus metrics
      operationId: metrics
      responses:
        '200':
          description: OpenMetrics text
          content:
            application/openmetrics-text:
              example: |
                # TYPE widelane_models_loaded gauge
                widelane_models_loaded 1
                # EOF
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters: []
      security:
      - key: []
      - {}
  /models:
    get:
      tags:
      - models
      summary: List the models
      description: By id, each with its live version.
      operationId: list_models
      responses:
        '200':
          description: A page of models
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelList'
              example:
                models:
                - id: street
                  version: 1
                  live: true
                  created_at: 2027-01-02T09:30:00.000Z
                  params:
                    type: c_svc
                    kernel: linear
                    c: inf
                    scale: none
                    tol: 0.001
                  classes:
                  - -1
                  - 1
                  n_features: 2
                  training:
                    rows: 3
                    support_vectors: 3
                    iterations: 3
                    objective: 0.4444
                    gap: 0.0
                    seconds: 0.001
                  warnings: []
                next: null
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: limit
        in: query
        description: 'The most items to list: 100 by default, 1000 at most.'
        schema:
          type: integer
          minimum: 0
      - name: cursor
        in: query
        description: The `next` of the page before.
        schema:
          type: string
      security:
      - key: []
      - {}
    post:
      tags:
      - models
      summary: Train a model
      description: |-
        Options may come in the query, as form fields or as JSON fields. The answer waits for the
        training, which stops if the client leaves. A 201 means that the model is safely stored.
      operationId: train
      parameters:
      - name: id
        in: query
        description: The model's name; one is made up without it. An id that exists gets a new version.
        schema:
          type: string
      - name: wait
        in: query
        description: With `false`, the input is checked and stored, and the answer is a 202 with a job.
        schema:
          type: boolean
      - name: like
        in: query
        description: '`live` or a version number: the options that it was asked for, under any given now. An empty value drops one.'
        schema:
          type: string
      - name: promote
        in: query
        description: Whether the new version goes live. By default it does, unless it would break callers or validates at chance.
        schema:
          type: boolean
      - name: metadata
        in: query
        description: A map of strings to store with the version; in a query, `owner:risk,run:7`.
        schema:
          type: string
      - name: type
        in: query
        description: By default `c_svc` for labels and `epsilon_svr` for fractions.
        schema:
          type: string
          enum:
          - c_svc
          - nu_svc
          - epsilon_svr
          - nu_svr
          - one_class
      - name: kernel
        in: query
        description: '`rbf` (the default), `linear` (the default for text alone), `laplace`, `poly`, `sigmoid` or `precomputed`; a list searches.'
        schema:
          type: string
      - name: c
        in: query
        description: 'The cost of a violation: 1 by default, `inf` for the hard margin; a list searches.'
        schema:
          type: string
      - name: gamma
        in: query
        description: '`scale` (the default), `auto` or a number; a list searches.'
        schema:
          type: string
      - name: sigma
        in: query
        description: 'In place of `gamma`: γ = 1/(2σ²).'
        schema:
          type: string
      - name: degree
        in: query
        description: 'The polynomial''s degree: 3 by default; a list searches.'
        schema:
          type: string
      - name: coef0
        in: query
        description: 'The constant in `poly` and `sigmoid`: 0 by default.'
        schema:
          type: number
      - name: nu
        in: query
        description: 'In (0, 1]: 0.5 by default; a list searches.'
        schema:
          type: string
      - name: epsilon
        in: query
        description: 'The half-width of ε-SVR''s tube: 0.1 by default; a list searches.'
        schema:
          type: string
      - name: tol
        in: query
        description: 'The largest KKT violation to leave: 0.001 by default.'
        schema:
          type: number
      - name: scale
        in: query
        description: How number columns are scaled. `auto` is `robust` unless they are fit as they are.
        schema:
          type: string
          enum:
          - auto
          - none
          - standard
          - robust
          - minmax
      - name: scale_target
        in: query
        description: 'Whether regression standardises its target: true unless `scale=none` is given.'
        schema:
          type: boolean
      - name: target_transform
        in: query
        description: With `log`, regression learns the target's logarithm. Answers stay in its own units.
        schema:
          type: string
          enum:
          - none
          - log
      - name: contamination
        in: query
        description: 'For one-class, the share of training rows to flag: 0.05 unless `nu` is given.'
        schema:
          type: number
      - name: class_weight
        in: query
        description: '`balanced`, `none`, or a map from label to weight; in a query, `a:1,b:5`.'
        schema:
          type: string
      - name: column_weights
        in: query
        description: A map from column to the factor on its features; in a query, `a:1,b:5`. With `none`, a search learns none.
        schema:
          type: string
      - name: sample_weight
        in: query
        description: A weight for each row, or the column that holds them.
        schema:
          type: string
      - name: probability
        in: query
        description: Whether a classifier also gives probabilities.
        schema:
          type: boolean
      - name: cv
        in: query
        description: 'Folds to validate with: 5 by default in a search.'
        schema:
          type: integer
          minimum: 0
      - name: search
        in: query
        description: Chooses whichever of the kernel, its parameters, the column weights and the target's transform are not given.
        schema:
          type: string
          enum:
          - auto
      - name: metric
        in: query
        description: What a search optimises. With two classes, `f1` and `balanced_accuracy` also choose the threshold.
        schema:
          type: string
          enum:
          - accuracy
          - balanced_accuracy
          - f1
          - auc
          - average_precision
          - log_loss
          - rmse
          - mae
          - r2
      - name: group
        in: query
        description: A column whose rows stay in one fold if they share its value. It is not a feature.
        schema:
          type: string
      - name: order_by
        in: query
        description: A number or date column. Each fold is judged only on rows later than those it learnt from.
        schema:
          type: string
      - name: positive
        in: query
        description: 'Of two classes, the one that matters: by default the second.'
        schema:
          type: string
      - name: threshold
        in: query
        description: The positive class's probability from which it is predicted, or without probabilities the decision value.
        schema:
          type: number
      - name: min_recall
        in: query
        description: Chooses the threshold that finds this share of the positive rows, out of fold.
        schema:
          type: number
      - name: min_precision
        in: query
        description: Chooses the threshold that finds the most positive rows at this precision, out of fold.
        schema:
          type: number
      - name: min_score
        in: query
        description: The version goes live only if its validated `metric` is at least this good. It implies `cv`.
        schema:
          type: number
      - name: seed
        in: query
        description: 'Seeds the folds: 0 by default.'
        schema:
          type: integer
          minimum: 0
      - name: target
        in: query
        description: 'The column to predict: its name, its number from 1, `first` or `last`.'
        schema:
          type: string
      - name: features
        in: query
        description: The only columns to use.
        schema:
          type: string
      - name: ignore
        in: query
        description: Columns to leave out.
        schema:
          type: string
      - name: numeric
        in: query
        description: Columns to read as numbers.
        schema:
          type: string
      - name: categorical
        in: query
        description: Columns to read as categories.
        schema:
          type: string
      - name: text
        in: query
        description: Columns to read as text.
        schema:
          type: string
      - name: dates
        in: query
        description: Columns to read as dates or times.
        schema:
          type: string
      - name: time_limit
        in: query
        description: Seconds that the training may take, up to the server's setting.
        schema:
          type: number
      - name: format
        in: query
        description: The body's format, where its media type or file name does not tell.
        schema:
          type: string
          enum:
          - json
          - jsonl
          - csv
          - tsv
          - libsvm
          - npy
          - parquet
          - xlsx
      - name: delimiter
        in: query
        description: 'A CSV''s separator: one character, or `tab`, `semicolon` or `space`.'
        schema:
          type: string
      - name: decimal
        in: query
        description: 'The decimal mark: `point` or `comma`.'
        schema:
          type: string
      - name: date_order
        in: query
        description: Whether 01/02/2026 has its day or its month first, where no cell of its column tells.
        schema:
          type: string
          enum:
          - dmy
          - mdy
      - name: sheet
        in: query
        description: A workbook's sheet, by name or by number from 1.
        schema:
          type: string
      - name: header
        in: query
        description: Whether the first row of a CSV or a sheet names its columns.
        schema:
          type: boolean
      - name: charset
        in: query
        description: The text's encoding, if it is not UTF-8 and has no byte-order mark.
        schema:
          type: string
      - name: missing
        in: query
        description: More markers for a missing value, which the model remembers. `blank` turns off the usual ones.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: Makes a retry return the first request's model or job.
        required: false
        schema:
          type: string
      - name: Prefer
        in: header
        description: '`respond-async` is the same as `wait=false`.'
        required: false
        schema:
          type: string
      responses:
        '201':
          description: The model
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Model'
              example:
                id: street
                version: 1
                live: true
                created_at: 2027-01-02T09:30:00.000Z
                params:
                  type: c_svc
                  kernel: linear
                  c: inf
                  scale: none
                  tol: 0.001
                classes:
                - -1
                - 1
                n_features: 2
                training:
                  rows: 3
                  support_vectors: 3
                  iterations: 3
                  objective: 0.4444
                  gap: 0.0
                  seconds: 0.001
                warnings: []
        '202':
          description: The queued job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
              example:
                id: 1a2b3c4d5e60123456789abc
                state: queued
                model: street
                version: null
                progress:
                  phase: waiting
                  machines_done: 0
                  machines: 1
                  candidates_done: 0
                  candidates: 0
                  iterations: 2
                  kernel_values: 9
                  gap: 0.4
                  tol: 0.001
                error: null
                waited: false
                attempts: 1
                created_at: 2027-01-02T09:30:00.000Z
                finished_at: null
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      requestBody:
        required: true
        description: The rows, in any of these formats, and compressed with gzip or zstd if `Content-Encoding` says so.
        content:
          application/json:
            schema:
              type: object
              required:
              - x
              properties:
                x:
                  type:
                  - array
                  - object
                  description: 'Rows: arrays, objects by column name, or sparse as `{"indices": […], "values": […]}` from 0. One row may stand alone. A table may also be an object of columns, or as pandas writes it.'
                y:
                  type: array
                  items:
                    type:
                    - number
                    - string
                    - boolean
                    - 'null'
                  description: A target for each row.
                id:
                  type: string
                wait:
                  type: boolean
                like:
                  type:
                  - string
                  - number
                  - array
                  - object
                promote:
                  type: boolean
                metadata:
                  type:
                  - string
                  - number
                  - array
                  - object
                type:
                  type: string
                  enum:
                  - c_svc
                  - nu_svc
                  - epsilon_svr
                  - nu_svr
                  - one_class
                kernel:
                  type:
                  - string
                  - number
                  - array
                  - object
                c:
                  type:
                  - string
                  - number
                  - array
                  - object
                gamma:
                  type:
                  - string
                  - number
                  - array
                  - object
                sigma:
                  type:
                  - string
                  - number
                  - array
                  - object
                degree:
                  type:
                  - string
                  - number
                  - array
                  - object
                coef0:
                  type: number
                nu:
                  type:
                  - string
                  - number
                  - array
                  - object
                epsilon:
                  type:
                  - string
                  - number
                  - array
                  - object
                tol:
                  type: number
                scale:
                  type: string
                  enum:
                  - auto
                  - none
                  - standard
                  - robust
                  - minmax
                scale_target:
                  type: boolean
                target_transform:
                  type: string
                  enum:
                  - none
                  - log
                contamination:
                  type: number
                class_weight:
                  type:
                  - string
                  - number
                  - array
                  - object
                column_weights:
                  type:
                  - string
                  - number
                  - array
                  - object
                sample_weight:
                  type:
                  - string
                  - number
                  - array
                  - object
                probability:
                  type: boolean
                cv:
                  type: integer
                  minimum: 0
                search:
                  type: string
                  enum:
                  - auto
                metric:
                  type: string
                  enum:
                  - accuracy
                  - balanced_accuracy
                  - f1
                  - auc
                  - average_precision
                  - log_loss
                  - rmse
                  - mae
                  - r2
                group:
                  type:
                  - string
                  - number
                  - array
                  - object
                order_by:
                  type:
                  - string
                  - number
                  - array
                  - object
                positive:
                  type:
                  - string
                  - number
                  - array
                  - object
                threshold:
                  type: number
                min_recall:
                  type: number
                min_precision:
                  type: number
                min_score:
                  type: number
                seed:
                  type: integer
                  minimum: 0
                target:
                  type:
                  - string
                  - number
                  - array
                  - object
                features:
                  type:
                  - string
                  - number
                  - array
                  - object
                ignore:
                  type:
                  - string
                  - number
                  - array
                  - object
                numeric:
                  type:
                  - string
                  - number
                  - array
                  - object
                categorical:
                  type:
                  - string
                  - number
                  - array
                  - object
                text:
                  type:
                  - string
                  - number
                  - array
                  - object
                dates:
                  type:
                  - string
                  - number
                  - array
                  - object
                time_limit:
                  type: number
                format:
                  type: string
                  enum:
                  - json
                  - jsonl
                  - csv
                  - tsv
                  - libsvm
                  - npy
                  - parquet
                  - xlsx
                delimiter:
                  type: string
                decimal:
                  type: string
                date_order:
                  type: string
                  enum:
                  - dmy
                  - mdy
                sheet:
                  type: string
                header:
                  type: boolean
                charset:
                  type: string
                missing:
                  type:
                  - string
                  - number
                  - array
                  - object
            example:
              id: street
              x:
              - - 0
                - 0
              - - 2
                - 2
              - - 3
                - 0
              y:
              - -1
              - -1
              - 1
              kernel: linear
              c: inf
          text/csv:
            schema:
              type: string
          text/tab-separated-values:
            schema:
              type: string
          application/x-ndjson:
            schema:
              type: string
          text/x-libsvm:
            schema:
              type: string
            example: |
              -1
              -1 1:2 2:2
              1 1:3
          application/x-npy:
            schema:
              type: string
              format: binary
          application/vnd.apache.parquet:
            schema:
              type: string
              format: binary
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              type: object
              required:
              - data
              properties:
                data:
                  type: string
                  format: binary
      security:
      - key: []
      - {}
  /models/{id}:
    get:
      tags:
      - models
      summary: Describe a model
      operationId: describe
      responses:
        '200':
          description: The model
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Model'
              example:
                id: street
                version: 1
                live: true
                created_at: 2027-01-02T09:30:00.000Z
                params:
                  type: c_svc
                  kernel: linear
                  c: inf
                  scale: none
                  tol: 0.001
                classes:
                - -1
                - 1
                n_features: 2
                training:
                  rows: 3
                  support_vectors: 3
                  iterations: 3
                  objective: 0.4444
                  gap: 0.0
                  seconds: 0.001
                warnings: []
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      security:
      - key: []
      - {}
    delete:
      tags:
      - models
      summary: Delete a model
      description: All its versions go, and its trainings are cancelled.
      operationId: delete_model
      responses:
        '204':
          description: Deleted
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      security:
      - key: []
      - {}
  /models/{id}/drift:
    post:
      tags:
      - predictions
      summary: Check rows for drift
      description: |-
        Compares the spread of each column, and of the model's predictions, with training's. No labels
        are needed.
      operationId: drift
      responses:
        '200':
          description: Each column's shift
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DriftReport'
              example:
                model: street
                version: 1
                rows: 2
                drifted: false
                columns:
                - column: x1
                  shift: 0.0
                  limit: 1.0
                  drifted: false
                - column: x2
                  shift: 0.0
                  limit: 1.0
                  drifted: false
                predictions:
                  shift: 0.0
                  limit: 1.0
                  drifted: false
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: format
        in: query
        description: The body's format, where its media type or file name does not tell.
        schema:
          type: string
          enum:
          - json
          - jsonl
          - csv
          - tsv
          - libsvm
          - npy
          - parquet
          - xlsx
      - name: delimiter
        in: query
        description: 'A CSV''s separator: one character, or `tab`, `semicolon` or `space`.'
        schema:
          type: string
      - name: decimal
        in: query
        description: 'The decimal mark: `point` or `comma`.'
        schema:
          type: string
      - name: date_order
        in: query
        description: Whether 01/02/2026 has its day or its month first, where no cell of its column tells.
        schema:
          type: string
          enum:
          - dmy
          - mdy
      - name: sheet
        in: query
        description: A workbook's sheet, by name or by number from 1.
        schema:
          type: string
      - name: header
        in: query
        description: Whether the first row of a CSV or a sheet names its columns.
        schema:
          type: boolean
      - name: charset
        in: query
        description: The text's encoding, if it is not UTF-8 and has no byte-order mark.
        schema:
          type: string
      - name: missing
        in: query
        description: More markers for a missing value, which the model remembers. `blank` turns off the usual ones.
        schema:
          type: string
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      requestBody:
        required: true
        description: The rows, in any of these formats, and compressed with gzip or zstd if `Content-Encoding` says so.
        content:
          application/json:
            schema:
              type: object
              required:
              - x
              properties:
                x:
                  type:
                  - array
                  - object
                  description: 'Rows: arrays, objects by column name, or sparse as `{"indices": […], "values": […]}` from 0. One row may stand alone. A table may also be an object of columns, or as pandas writes it.'
                y:
                  type: array
                  items:
                    type:
                    - number
                    - string
                    - boolean
                    - 'null'
                  description: A target for each row.
                format:
                  type: string
                  enum:
                  - json
                  - jsonl
                  - csv
                  - tsv
                  - libsvm
                  - npy
                  - parquet
                  - xlsx
                delimiter:
                  type: string
                decimal:
                  type: string
                date_order:
                  type: string
                  enum:
                  - dmy
                  - mdy
                sheet:
                  type: string
                header:
                  type: boolean
                charset:
                  type: string
                missing:
                  type:
                  - string
                  - number
                  - array
                  - object
            example:
              x:
              - - 3
                - 1
              - - 0
                - 1
          text/csv:
            schema:
              type: string
          text/tab-separated-values:
            schema:
              type: string
          application/x-ndjson:
            schema:
              type: string
          text/x-libsvm:
            schema:
              type: string
            example: |
              -1
              -1 1:2 2:2
              1 1:3
          application/x-npy:
            schema:
              type: string
              format: binary
          application/vnd.apache.parquet:
            schema:
              type: string
              format: binary
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              type: object
              required:
              - data
              properties:
                data:
                  type: string
                  format: binary
      security:
      - key: []
      - {}
  /models/{id}/evaluate:
    post:
      tags:
      - predictions
      summary: Score labelled rows
      operationId: evaluate
      responses:
        '200':
          description: The metrics
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Evaluation'
              example:
                model: street
                version: 1
                rows: 2
                accuracy: 1.0
                balanced_accuracy: 1.0
                auc: 1.0
                log_loss: null
                classes:
                - -1
                - 1
                confusion:
                - - 1
                  - 0
                - - 0
                  - 1
                per_class:
                - class: -1
                  rows: 1
                  precision: 1.0
                  recall: 1.0
                  f1: 1.0
                - class: 1
                  rows: 1
                  precision: 1.0
                  recall: 1.0
                  f1: 1.0
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: target
        in: query
        description: The column of right answers, if it is not `y` or the one trained with.
        schema:
          type: string
      - name: strict
        in: query
        description: Whether a missing cell, a new category or a value far out of range is a 422 in place of a warning.
        schema:
          type: boolean
      - name: format
        in: query
        description: The body's format, where its media type or file name does not tell.
        schema:
          type: string
          enum:
          - json
          - jsonl
          - csv
          - tsv
          - libsvm
          - npy
          - parquet
          - xlsx
      - name: delimiter
        in: query
        description: 'A CSV''s separator: one character, or `tab`, `semicolon` or `space`.'
        schema:
          type: string
      - name: decimal
        in: query
        description: 'The decimal mark: `point` or `comma`.'
        schema:
          type: string
      - name: date_order
        in: query
        description: Whether 01/02/2026 has its day or its month first, where no cell of its column tells.
        schema:
          type: string
          enum:
          - dmy
          - mdy
      - name: sheet
        in: query
        description: A workbook's sheet, by name or by number from 1.
        schema:
          type: string
      - name: header
        in: query
        description: Whether the first row of a CSV or a sheet names its columns.
        schema:
          type: boolean
      - name: charset
        in: query
        description: The text's encoding, if it is not UTF-8 and has no byte-order mark.
        schema:
          type: string
      - name: missing
        in: query
        description: More markers for a missing value, which the model remembers. `blank` turns off the usual ones.
        schema:
          type: string
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      requestBody:
        required: true
        description: The rows, in any of these formats, and compressed with gzip or zstd if `Content-Encoding` says so.
        content:
          application/json:
            schema:
              type: object
              required:
              - x
              properties:
                x:
                  type:
                  - array
                  - object
                  description: 'Rows: arrays, objects by column name, or sparse as `{"indices": […], "values": […]}` from 0. One row may stand alone. A table may also be an object of columns, or as pandas writes it.'
                y:
                  type: array
                  items:
                    type:
                    - number
                    - string
                    - boolean
                    - 'null'
                  description: A target for each row.
                target:
                  type:
                  - string
                  - number
                  - array
                  - object
                strict:
                  type: boolean
                format:
                  type: string
                  enum:
                  - json
                  - jsonl
                  - csv
                  - tsv
                  - libsvm
                  - npy
                  - parquet
                  - xlsx
                delimiter:
                  type: string
                decimal:
                  type: string
                date_order:
                  type: string
                  enum:
                  - dmy
                  - mdy
                sheet:
                  type: string
                header:
                  type: boolean
                charset:
                  type: string
                missing:
                  type:
                  - string
                  - number
                  - array
                  - object
            example:
              x:
              - - 3
                - 1
              - - 0
                - 1
              y:
              - 1
              - -1
          text/csv:
            schema:
              type: string
          text/tab-separated-values:
            schema:
              type: string
          application/x-ndjson:
            schema:
              type: string
          text/x-libsvm:
            schema:
              type: string
            example: |
              -1
              -1 1:2 2:2
              1 1:3
          application/x-npy:
            schema:
              type: string
              format: binary
          application/vnd.apache.parquet:
            schema:
              type: string
              format: binary
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              type: object
              required:
              - data
              properties:
                data:
                  type: string
                  format: binary
      security:
      - key: []
      - {}
  /models/{id}/explain:
    post:
      tags:
      - predictions
      summary: Explain predictions
      description: |-
        For each row, the columns that move its answer most from a baseline, and the support vectors
        that pull hardest.
      operationId: explain
      responses:
        '200':
          description: The terms
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Explanations'
              example:
                model: street
                version: 1
                explanations:
                - prediction: 1
                  baseline: -0.3333
                  reasons:
                  - column: x1
                    value: 3
                    effect: 0.8889
                  - column: x2
                    value: 1
                    effect: -0.2222
                  machines:
                  - negative: -1
                    positive: 1
                    decision_value: 0.3333
                    support_vectors:
                    - row: 2
                      label: 1
                      term: 4.0
                    - row: 1
                      label: -1
                      term: -2.6667
                    remainder: 0.0
                    b: -1.0
                    features:
                    - feature: x1
                      term: 2.0
                    - feature: x2
                      term: -0.6667
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: top
        in: query
        description: 'How many reasons and support vectors to list: 5 by default.'
        schema:
          type: integer
          minimum: 0
      - name: strict
        in: query
        description: Whether a missing cell, a new category or a value far out of range is a 422 in place of a warning.
        schema:
          type: boolean
      - name: format
        in: query
        description: The body's format, where its media type or file name does not tell.
        schema:
          type: string
          enum:
          - json
          - jsonl
          - csv
          - tsv
          - libsvm
          - npy
          - parquet
          - xlsx
      - name: delimiter
        in: query
        description: 'A CSV''s separator: one character, or `tab`, `semicolon` or `space`.'
        schema:
          type: string
      - name: decimal
        in: query
        description: 'The decimal mark: `point` or `comma`.'
        schema:
          type: string
      - name: date_order
        in: query
        description: Whether 01/02/2026 has its day or its month first, where no cell of its column tells.
        schema:
          type: string
          enum:
          - dmy
          - mdy
      - name: sheet
        in: query
        description: A workbook's sheet, by name or by number from 1.
        schema:
          type: string
      - name: header
        in: query
        description: Whether the first row of a CSV or a sheet names its columns.
        schema:
          type: boolean
      - name: charset
        in: query
        description: The text's encoding, if it is not UTF-8 and has no byte-order mark.
        schema:
          type: string
      - name: missing
        in: query
        description: More markers for a missing value, which the model remembers. `blank` turns off the usual ones.
        schema:
          type: string
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      requestBody:
        required: true
        description: The rows, in any of these formats, and compressed with gzip or zstd if `Content-Encoding` says so.
        content:
          application/json:
            schema:
              type: object
              required:
              - x
              properties:
                x:
                  type:
                  - array
                  - object
                  description: 'Rows: arrays, objects by column name, or sparse as `{"indices": […], "values": […]}` from 0. One row may stand alone. A table may also be an object of columns, or as pandas writes it.'
                y:
                  type: array
                  items:
                    type:
                    - number
                    - string
                    - boolean
                    - 'null'
                  description: A target for each row.
                top:
                  type: integer
                  minimum: 0
                strict:
                  type: boolean
                format:
                  type: string
                  enum:
                  - json
                  - jsonl
                  - csv
                  - tsv
                  - libsvm
                  - npy
                  - parquet
                  - xlsx
                delimiter:
                  type: string
                decimal:
                  type: string
                date_order:
                  type: string
                  enum:
                  - dmy
                  - mdy
                sheet:
                  type: string
                header:
                  type: boolean
                charset:
                  type: string
                missing:
                  type:
                  - string
                  - number
                  - array
                  - object
            example:
              x:
              - - 3
                - 1
              - - 0
                - 1
          text/csv:
            schema:
              type: string
          text/tab-separated-values:
            schema:
              type: string
          application/x-ndjson:
            schema:
              type: string
          text/x-libsvm:
            schema:
              type: string
            example: |
              -1
              -1 1:2 2:2
              1 1:3
          application/x-npy:
            schema:
              type: string
              format: binary
          application/vnd.apache.parquet:
            schema:
              type: string
              format: binary
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              type: object
              required:
              - data
              properties:
                data:
                  type: string
                  format: binary
      security:
      - key: []
      - {}
  /models/{id}/export:
    get:
      tags:
      - files
      summary: Export a model
      description: |-
        A format that would predict differently from the service is refused with the reason. The LIBSVM
        file of a model with a scaler takes rows that `svm-scale -r` has scaled with its range file; it
        is then named `….scaled.model`, and `Link` points to the range file.
      operationId: export
      responses:
        '200':
          description: The file
          content:
            application/octet-stream: {}
            text/plain:
              example: |
                svm_type c_svc
                kernel_type linear
                nr_class 2
                total_sv 3
                rho -1
                label -1 1
                nr_sv 2 1
                SV
                0.111111 1:0 2:0
                0.333333 1:2 2:2
                -0.444444 1:3
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: format
        in: query
        description: '`native` by default. `libsvm-range` is the scaler, for `svm-scale -r`.'
        schema:
          type: string
          enum:
          - native
          - libsvm
          - libsvm-range
          - onnx
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      security:
      - key: []
      - {}
  /models/{id}/import:
    post:
      tags:
      - files
      summary: Import a model
      description: A native or LIBSVM model file becomes the next version of the id.
      operationId: import
      requestBody:
        description: The file, alone or as `data` in a form
        content:
          application/octet-stream: {}
          text/plain:
            example: |
              svm_type c_svc
              kernel_type linear
              nr_class 2
              total_sv 3
              rho -1
              label -1 1
              nr_sv 2 1
              SV
              0.111111 1:0 2:0
              0.333333 1:2 2:2
              -0.444444 1:3
      responses:
        '201':
          description: The model
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Model'
              example:
                id: street
                version: 1
                live: true
                created_at: 2027-01-02T09:30:00.000Z
                params:
                  type: c_svc
                  kernel: linear
                  c: inf
                  scale: none
                  tol: 0.001
                classes:
                - -1
                - 1
                n_features: 2
                training:
                  rows: 3
                  support_vectors: 3
                  iterations: 3
                  objective: 0.4444
                  gap: 0.0
                  seconds: 0.001
                warnings: []
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: format
        in: query
        description: By default it is told from the file.
        schema:
          type: string
          enum:
          - native
          - libsvm
      - name: columns
        in: query
        description: For a LIBSVM file, the name of each feature.
        schema:
          type: string
      - name: classes
        in: query
        description: For a LIBSVM file, a sorted JSON list of labels to stand for its own in ascending order.
        schema:
          type: string
      - name: scaler
        in: query
        description: 'For a LIBSVM file, JSON with `offsets` and `factors`: the kernel sees (value − offset) × factor.'
        schema:
          type: string
      - name: promote
        in: query
        description: Whether the new version goes live. By default it does, unless it would break callers or validates at chance.
        schema:
          type: boolean
      - name: metadata
        in: query
        description: A map of strings to store with the version; in a query, `owner:risk,run:7`.
        schema:
          type: string
      security:
      - key: []
      - {}
  /models/{id}/importance:
    get:
      tags:
      - models
      summary: Rank the columns
      description: How far each column moves the answers when its cells are swapped between training rows.
      operationId: importance
      responses:
        '200':
          description: Each column's share
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Importances'
              example:
                model: street
                version: 1
                importance:
                - column: x1
                  share: 0.57
                - column: x2
                  share: 0.43
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      security:
      - key: []
      - {}
  /models/{id}/live:
    put:
      tags:
      - versions
      summary: Promote or roll back
      description: It is allowed even if it breaks callers, and `breaks` then says how.
      operationId: promote
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Promotion'
            example:
              version: 1
        required: true
      responses:
        '200':
          description: The version that is now live
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Model'
              example:
                id: street
                version: 1
                live: true
                created_at: 2027-01-02T09:30:00.000Z
                params:
                  type: c_svc
                  kernel: linear
                  c: inf
                  scale: none
                  tol: 0.001
                classes:
                - -1
                - 1
                n_features: 2
                training:
                  rows: 3
                  support_vectors: 3
                  iterations: 3
                  objective: 0.4444
                  gap: 0.0
                  seconds: 0.001
                warnings: []
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      security:
      - key: []
      - {}
  /models/{id}/plot.svg:
    get:
      tags:
      - models
      summary: Plot a model
      description: |-
        The class regions, the boundary, the street and the support vectors; for regression, the fit and
        its tube. With more columns than axes it is a slice, with the others at their medians.
      operationId: plot
      responses:
        '200':
          description: The picture
          content:
            image/svg+xml:
              example: <svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 572">…</svg>
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: x
        in: query
        description: The column on the horizontal axis, or a feature by its name or its number from 1; by default the one that says most about the target.
        schema:
          type: string
      - name: y
        in: query
        description: The column on the vertical axis. Regression has its target there.
        schema:
          type: string
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      security:
      - key: []
      - {}
  /models/{id}/predict:
    post:
      tags:
      - predictions
      summary: Predict
      description: |-
        Evaluates Σ αᵢ yᵢ K(xᵢ, u) + b for each row. With `Accept: text/csv` the answer is a table with
        one line for each row.
      operationId: predict
      responses:
        '200':
          description: An answer for each row, in order
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Predictions'
              example:
                model: street
                version: 1
                classes:
                - -1
                - 1
                predictions:
                - 1
                - -1
                decision_values:
                - 0.3333
                - -1.6667
            text/csv:
              schema:
                type: string
              example: |
                prediction,decision_value
                1,0.3333
                -1,-1.6667
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: outputs
        in: query
        description: Which of `predictions`, `decision_values` and `probabilities` to give; by default all that the model has.
        schema:
          type: string
      - name: keep
        in: query
        description: Columns to copy into the answer, such as an id.
        schema:
          type: string
      - name: strict
        in: query
        description: Whether a missing cell, a new category or a value far out of range is a 422 in place of a warning.
        schema:
          type: boolean
      - name: format
        in: query
        description: The body's format, where its media type or file name does not tell.
        schema:
          type: string
          enum:
          - json
          - jsonl
          - csv
          - tsv
          - libsvm
          - npy
          - parquet
          - xlsx
      - name: delimiter
        in: query
        description: 'A CSV''s separator: one character, or `tab`, `semicolon` or `space`.'
        schema:
          type: string
      - name: decimal
        in: query
        description: 'The decimal mark: `point` or `comma`.'
        schema:
          type: string
      - name: date_order
        in: query
        description: Whether 01/02/2026 has its day or its month first, where no cell of its column tells.
        schema:
          type: string
          enum:
          - dmy
          - mdy
      - name: sheet
        in: query
        description: A workbook's sheet, by name or by number from 1.
        schema:
          type: string
      - name: header
        in: query
        description: Whether the first row of a CSV or a sheet names its columns.
        schema:
          type: boolean
      - name: charset
        in: query
        description: The text's encoding, if it is not UTF-8 and has no byte-order mark.
        schema:
          type: string
      - name: missing
        in: query
        description: More markers for a missing value, which the model remembers. `blank` turns off the usual ones.
        schema:
          type: string
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      requestBody:
        required: true
        description: The rows, in any of these formats, and compressed with gzip or zstd if `Content-Encoding` says so.
        content:
          application/json:
            schema:
              type: object
              required:
              - x
              properties:
                x:
                  type:
                  - array
                  - object
                  description: 'Rows: arrays, objects by column name, or sparse as `{"indices": […], "values": […]}` from 0. One row may stand alone. A table may also be an object of columns, or as pandas writes it.'
                y:
                  type: array
                  items:
                    type:
                    - number
                    - string
                    - boolean
                    - 'null'
                  description: A target for each row.
                outputs:
                  type:
                  - string
                  - number
                  - array
                  - object
                keep:
                  type:
                  - string
                  - number
                  - array
                  - object
                strict:
                  type: boolean
                format:
                  type: string
                  enum:
                  - json
                  - jsonl
                  - csv
                  - tsv
                  - libsvm
                  - npy
                  - parquet
                  - xlsx
                delimiter:
                  type: string
                decimal:
                  type: string
                date_order:
                  type: string
                  enum:
                  - dmy
                  - mdy
                sheet:
                  type: string
                header:
                  type: boolean
                charset:
                  type: string
                missing:
                  type:
                  - string
                  - number
                  - array
                  - object
            example:
              x:
              - - 3
                - 1
              - - 0
                - 1
          text/csv:
            schema:
              type: string
          text/tab-separated-values:
            schema:
              type: string
          application/x-ndjson:
            schema:
              type: string
          text/x-libsvm:
            schema:
              type: string
            example: |
              -1
              -1 1:2 2:2
              1 1:3
          application/x-npy:
            schema:
              type: string
              format: binary
          application/vnd.apache.parquet:
            schema:
              type: string
              format: binary
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              type: object
              required:
              - data
              properties:
                data:
                  type: string
                  format: binary
      security:
      - key: []
      - {}
  /models/{id}/solution:
    get:
      tags:
      - models
      summary: Get the dual solution
      description: α, y, b and the support vectors of each machine; for the linear kernel also w and the margin.
      operationId: solution
      responses:
        '200':
          description: The solution
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Solution'
              example:
                machines:
                - negative: -1
                  positive: 1
                  rows:
                  - 0
                  - 1
                  - 2
                  alpha:
                  - 0.1111
                  - 0.3333
                  - 0.4444
                  y:
                  - -1
                  - -1
                  - 1
                  b: -1.0
                  w:
                  - 0.6667
                  - -0.6667
                  margin_width: 2.1213
                kernel: linear
                support_rows:
                - 0
                - 1
                - 2
                support_vectors:
                - - 0
                  - 0
                - - 2
                  - 2
                - - 3
                  - 0
                scaler: null
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: version
        in: query
        description: The version to use, in place of the live one.
        schema:
          type: integer
          minimum: 0
      security:
      - key: []
      - {}
  /models/{id}/versions:
    get:
      tags:
      - versions
      summary: List a model's versions
      description: Oldest first, each with its `score` and its `changes` from the one before.
      operationId: list_versions
      responses:
        '200':
          description: A page of versions
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionList'
              example:
                versions:
                - id: street
                  version: 1
                  live: true
                  created_at: 2027-01-02T09:30:00.000Z
                  params:
                    type: c_svc
                    kernel: linear
                    c: inf
                    scale: none
                    tol: 0.001
                  classes:
                  - -1
                  - 1
                  n_features: 2
                  training:
                    rows: 3
                    support_vectors: 3
                    iterations: 3
                    objective: 0.4444
                    gap: 0.0
                    seconds: 0.001
                  warnings: []
                next: null
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: limit
        in: query
        description: 'The most items to list: 100 by default, 1000 at most.'
        schema:
          type: integer
          minimum: 0
      - name: cursor
        in: query
        description: The `next` of the page before.
        schema:
          type: string
      security:
      - key: []
      - {}
  /models/{id}/versions/{version}:
    delete:
      tags:
      - versions
      summary: Delete one version
      description: The live version cannot be deleted alone. Its number is never used again.
      operationId: delete_version
      responses:
        '204':
          description: Deleted
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: version
        in: path
        required: true
        schema:
          type: integer
          minimum: 1
        example: 1
      security:
      - key: []
      - {}
  /ready:
    get:
      tags:
      - operations
      summary: Whether to send it traffic
      description: |-
        A 503 once the server is draining. It stays up while the database is down, because loaded
        models keep predicting.
      operationId: ready
      responses:
        '200':
          description: Ready
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Status'
              example:
                status: ready
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters: []
  /tables/describe:
    post:
      tags:
      - models
      summary: Describe a table
      description: It takes what a training takes, with the target optional, and says what each column would become.
      operationId: describe_table
      responses:
        '200':
          description: The rows, columns and warnings
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TableDescription'
              example:
                rows: 2
                n_features: 3
                warnings: []
                columns:
                - name: plan
                  kind: category
                  used: true
                  categories:
                  - basic
                  - pro
                - name: seats
                  kind: number
                  used: true
                  median: 21
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: query
        description: The model's name; one is made up without it. An id that exists gets a new version.
        schema:
          type: string
      - name: wait
        in: query
        description: With `false`, the input is checked and stored, and the answer is a 202 with a job.
        schema:
          type: boolean
      - name: like
        in: query
        description: '`live` or a version number: the options that it was asked for, under any given now. An empty value drops one.'
        schema:
          type: string
      - name: promote
        in: query
        description: Whether the new version goes live. By default it does, unless it would break callers or validates at chance.
        schema:
          type: boolean
      - name: metadata
        in: query
        description: A map of strings to store with the version; in a query, `owner:risk,run:7`.
        schema:
          type: string
      - name: type
        in: query
        description: By default `c_svc` for labels and `epsilon_svr` for fractions.
        schema:
          type: string
          enum:
          - c_svc
          - nu_svc
          - epsilon_svr
          - nu_svr
          - one_class
      - name: kernel
        in: query
        description: '`rbf` (the default), `linear` (the default for text alone), `laplace`, `poly`, `sigmoid` or `precomputed`; a list searches.'
        schema:
          type: string
      - name: c
        in: query
        description: 'The cost of a violation: 1 by default, `inf` for the hard margin; a list searches.'
        schema:
          type: string
      - name: gamma
        in: query
        description: '`scale` (the default), `auto` or a number; a list searches.'
        schema:
          type: string
      - name: sigma
        in: query
        description: 'In place of `gamma`: γ = 1/(2σ²).'
        schema:
          type: string
      - name: degree
        in: query
        description: 'The polynomial''s degree: 3 by default; a list searches.'
        schema:
          type: string
      - name: coef0
        in: query
        description: 'The constant in `poly` and `sigmoid`: 0 by default.'
        schema:
          type: number
      - name: nu
        in: query
        description: 'In (0, 1]: 0.5 by default; a list searches.'
        schema:
          type: string
      - name: epsilon
        in: query
        description: 'The half-width of ε-SVR''s tube: 0.1 by default; a list searches.'
        schema:
          type: string
      - name: tol
        in: query
        description: 'The largest KKT violation to leave: 0.001 by default.'
        schema:
          type: number
      - name: scale
        in: query
        description: How number columns are scaled. `auto` is `robust` unless they are fit as they are.
        schema:
          type: string
          enum:
          - auto
          - none
          - standard
          - robust
          - minmax
      - name: scale_target
        in: query
        description: 'Whether regression standardises its target: true unless `scale=none` is given.'
        schema:
          type: boolean
      - name: target_transform
        in: query
        description: With `log`, regression learns the target's logarithm. Answers stay in its own units.
        schema:
          type: string
          enum:
          - none
          - log
      - name: contamination
        in: query
        description: 'For one-class, the share of training rows to flag: 0.05 unless `nu` is given.'
        schema:
          type: number
      - name: class_weight
        in: query
        description: '`balanced`, `none`, or a map from label to weight; in a query, `a:1,b:5`.'
        schema:
          type: string
      - name: column_weights
        in: query
        description: A map from column to the factor on its features; in a query, `a:1,b:5`. With `none`, a search learns none.
        schema:
          type: string
      - name: sample_weight
        in: query
        description: A weight for each row, or the column that holds them.
        schema:
          type: string
      - name: probability
        in: query
        description: Whether a classifier also gives probabilities.
        schema:
          type: boolean
      - name: cv
        in: query
        description: 'Folds to validate with: 5 by default in a search.'
        schema:
          type: integer
          minimum: 0
      - name: search
        in: query
        description: Chooses whichever of the kernel, its parameters, the column weights and the target's transform are not given.
        schema:
          type: string
          enum:
          - auto
      - name: metric
        in: query
        description: What a search optimises. With two classes, `f1` and `balanced_accuracy` also choose the threshold.
        schema:
          type: string
          enum:
          - accuracy
          - balanced_accuracy
          - f1
          - auc
          - average_precision
          - log_loss
          - rmse
          - mae
          - r2
      - name: group
        in: query
        description: A column whose rows stay in one fold if they share its value. It is not a feature.
        schema:
          type: string
      - name: order_by
        in: query
        description: A number or date column. Each fold is judged only on rows later than those it learnt from.
        schema:
          type: string
      - name: positive
        in: query
        description: 'Of two classes, the one that matters: by default the second.'
        schema:
          type: string
      - name: threshold
        in: query
        description: The positive class's probability from which it is predicted, or without probabilities the decision value.
        schema:
          type: number
      - name: min_recall
        in: query
        description: Chooses the threshold that finds this share of the positive rows, out of fold.
        schema:
          type: number
      - name: min_precision
        in: query
        description: Chooses the threshold that finds the most positive rows at this precision, out of fold.
        schema:
          type: number
      - name: min_score
        in: query
        description: The version goes live only if its validated `metric` is at least this good. It implies `cv`.
        schema:
          type: number
      - name: seed
        in: query
        description: 'Seeds the folds: 0 by default.'
        schema:
          type: integer
          minimum: 0
      - name: target
        in: query
        description: 'The column to predict: its name, its number from 1, `first` or `last`.'
        schema:
          type: string
      - name: features
        in: query
        description: The only columns to use.
        schema:
          type: string
      - name: ignore
        in: query
        description: Columns to leave out.
        schema:
          type: string
      - name: numeric
        in: query
        description: Columns to read as numbers.
        schema:
          type: string
      - name: categorical
        in: query
        description: Columns to read as categories.
        schema:
          type: string
      - name: text
        in: query
        description: Columns to read as text.
        schema:
          type: string
      - name: dates
        in: query
        description: Columns to read as dates or times.
        schema:
          type: string
      - name: time_limit
        in: query
        description: Seconds that the training may take, up to the server's setting.
        schema:
          type: number
      - name: format
        in: query
        description: The body's format, where its media type or file name does not tell.
        schema:
          type: string
          enum:
          - json
          - jsonl
          - csv
          - tsv
          - libsvm
          - npy
          - parquet
          - xlsx
      - name: delimiter
        in: query
        description: 'A CSV''s separator: one character, or `tab`, `semicolon` or `space`.'
        schema:
          type: string
      - name: decimal
        in: query
        description: 'The decimal mark: `point` or `comma`.'
        schema:
          type: string
      - name: date_order
        in: query
        description: Whether 01/02/2026 has its day or its month first, where no cell of its column tells.
        schema:
          type: string
          enum:
          - dmy
          - mdy
      - name: sheet
        in: query
        description: A workbook's sheet, by name or by number from 1.
        schema:
          type: string
      - name: header
        in: query
        description: Whether the first row of a CSV or a sheet names its columns.
        schema:
          type: boolean
      - name: charset
        in: query
        description: The text's encoding, if it is not UTF-8 and has no byte-order mark.
        schema:
          type: string
      - name: missing
        in: query
        description: More markers for a missing value, which the model remembers. `blank` turns off the usual ones.
        schema:
          type: string
      requestBody:
        required: true
        description: The rows, in any of these formats, and compressed with gzip or zstd if `Content-Encoding` says so.
        content:
          application/json:
            schema:
              type: object
              required:
              - x
              properties:
                x:
                  type:
                  - array
                  - object
                  description: 'Rows: arrays, objects by column name, or sparse as `{"indices": […], "values": […]}` from 0. One row may stand alone. A table may also be an object of columns, or as pandas writes it.'
                y:
                  type: array
                  items:
                    type:
                    - number
                    - string
                    - boolean
                    - 'null'
                  description: A target for each row.
                id:
                  type: string
                wait:
                  type: boolean
                like:
                  type:
                  - string
                  - number
                  - array
                  - object
                promote:
                  type: boolean
                metadata:
                  type:
                  - string
                  - number
                  - array
                  - object
                type:
                  type: string
                  enum:
                  - c_svc
                  - nu_svc
                  - epsilon_svr
                  - nu_svr
                  - one_class
                kernel:
                  type:
                  - string
                  - number
                  - array
                  - object
                c:
                  type:
                  - string
                  - number
                  - array
                  - object
                gamma:
                  type:
                  - string
                  - number
                  - array
                  - object
                sigma:
                  type:
                  - string
                  - number
                  - array
                  - object
                degree:
                  type:
                  - string
                  - number
                  - array
                  - object
                coef0:
                  type: number
                nu:
                  type:
                  - string
                  - number
                  - array
                  - object
                epsilon:
                  type:
                  - string
                  - number
                  - array
                  - object
                tol:
                  type: number
                scale:
                  type: string
                  enum:
                  - auto
                  - none
                  - standard
                  - robust
                  - minmax
                scale_target:
                  type: boolean
                target_transform:
                  type: string
                  enum:
                  - none
                  - log
                contamination:
                  type: number
                class_weight:
                  type:
                  - string
                  - number
                  - array
                  - object
                column_weights:
                  type:
                  - string
                  - number
                  - array
                  - object
                sample_weight:
                  type:
                  - string
                  - number
                  - array
                  - object
                probability:
                  type: boolean
                cv:
                  type: integer
                  minimum: 0
                search:
                  type: string
                  enum:
                  - auto
                metric:
                  type: string
                  enum:
                  - accuracy
                  - balanced_accuracy
                  - f1
                  - auc
                  - average_precision
                  - log_loss
                  - rmse
                  - mae
                  - r2
                group:
                  type:
                  - string
                  - number
                  - array
                  - object
                order_by:
                  type:
                  - string
                  - number
                  - array
                  - object
                positive:
                  type:
                  - string
                  - number
                  - array
                  - object
                threshold:
                  type: number
                min_recall:
                  type: number
                min_precision:
                  type: number
                min_score:
                  type: number
                seed:
                  type: integer
                  minimum: 0
                target:
                  type:
                  - string
                  - number
                  - array
                  - object
                features:
                  type:
                  - string
                  - number
                  - array
                  - object
                ignore:
                  type:
                  - string
                  - number
                  - array
                  - object
                numeric:
                  type:
                  - string
                  - number
                  - array
                  - object
                categorical:
                  type:
                  - string
                  - number
                  - array
                  - object
                text:
                  type:
                  - string
                  - number
                  - array
                  - object
                dates:
                  type:
                  - string
                  - number
                  - array
                  - object
                time_limit:
                  type: number
                format:
                  type: string
                  enum:
                  - json
                  - jsonl
                  - csv
                  - tsv
                  - libsvm
                  - npy
                  - parquet
                  - xlsx
                delimiter:
                  type: string
                decimal:
                  type: string
                date_order:
                  type: string
                  enum:
                  - dmy
                  - mdy
                sheet:
                  type: string
                header:
                  type: boolean
                charset:
                  type: string
                missing:
                  type:
                  - string
                  - number
                  - array
                  - object
            example:
              x:
                plan:
                - basic
                - pro
                seats:
                - 2
                - 40
          text/csv:
            schema:
              type: string
          text/tab-separated-values:
            schema:
              type: string
          application/x-ndjson:
            schema:
              type: string
          text/x-libsvm:
            schema:
              type: string
          application/x-npy:
            schema:
              type: string
              format: binary
          application/vnd.apache.parquet:
            schema:
              type: string
              format: binary
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              type: object
              required:
              - data
              properties:
                data:
                  type: string
                  format: binary
      security:
      - key: []
      - {}
  /v2:
    get:
      tags:
      - inference protocol
      summary: Describe the server
      operationId: v2_server
      responses:
        '200':
          description: The server
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ServerMetadata'
              example:
                name: widelane
                version: 0.1.0
                extensions:
                - binary_tensor_data
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters: []
      security:
      - key: []
      - {}
  /v2/health/live:
    get:
      tags:
      - inference protocol
      summary: Whether the server is alive
      operationId: v2_live
      responses:
        '200':
          description: Alive
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
              example:
                live: true
                ready: true
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters: []
  /v2/health/ready:
    get:
      tags:
      - inference protocol
      summary: Whether the server is ready
      operationId: v2_ready
      responses:
        '200':
          description: Ready
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
              example:
                live: true
                ready: true
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters: []
  /v2/models/{id}:
    get:
      tags:
      - inference protocol
      summary: Describe a model
      operationId: v2_model
      responses:
        '200':
          description: The model
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelMetadata'
              example:
                name: street
                versions:
                - '1'
                platform: widelane
                inputs:
                - name: x
                  datatype: FP64
                  shape:
                  - -1
                  - 2
                outputs:
                - name: predict
                  datatype: INT64
                  shape:
                  - -1
                  - 1
                - name: decision_function
                  datatype: FP64
                  shape:
                  - -1
                  - 1
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      security:
      - key: []
      - {}
  /v2/models/{id}/infer:
    post:
      tags:
      - inference protocol
      summary: Predict
      description: |-
        A lone input holds whole rows, whatever its name; several hold one named column each. With
        `Inference-Header-Content-Length`, tensors follow the JSON in binary.
      operationId: v2_infer
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InferenceRequest'
            example:
              inputs:
              - name: x
                shape:
                - 1
                - 2
                datatype: FP64
                data:
                - 3
                - 1
        required: true
      responses:
        '200':
          description: The outputs
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceResponse'
              example:
                model_name: street
                model_version: '1'
                id: '42'
                outputs:
                - name: predict
                  datatype: INT64
                  shape:
                  - 1
                  - 1
                  data:
                  - 1
            application/octet-stream: {}
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      security:
      - key: []
      - {}
  /v2/models/{id}/ready:
    get:
      tags:
      - inference protocol
      summary: Whether a model is ready
      operationId: v2_model_ready
      responses:
        '200':
          description: Ready
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelReady'
              example:
                name: street
                ready: true
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      security:
      - key: []
      - {}
  /v2/models/{id}/versions/{version}:
    get:
      tags:
      - inference protocol
      summary: Describe a version
      operationId: v2_version
      responses:
        '200':
          description: The model
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelMetadata'
              example:
                name: street
                versions:
                - '1'
                platform: widelane
                inputs:
                - name: x
                  datatype: FP64
                  shape:
                  - -1
                  - 2
                outputs:
                - name: predict
                  datatype: INT64
                  shape:
                  - -1
                  - 1
                - name: decision_function
                  datatype: FP64
                  shape:
                  - -1
                  - 1
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: version
        in: path
        required: true
        schema:
          type: integer
          minimum: 1
        example: 1
      security:
      - key: []
      - {}
  /v2/models/{id}/versions/{version}/infer:
    post:
      tags:
      - inference protocol
      summary: Predict with a version
      operationId: v2_infer_version
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InferenceRequest'
            example:
              inputs:
              - name: x
                shape:
                - 1
                - 2
                datatype: FP64
                data:
                - 3
                - 1
        required: true
      responses:
        '200':
          description: The outputs
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceResponse'
              example:
                model_name: street
                model_version: '1'
                id: '42'
                outputs:
                - name: predict
                  datatype: INT64
                  shape:
                  - 1
                  - 1
                  data:
                  - 1
            application/octet-stream: {}
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: version
        in: path
        required: true
        schema:
          type: integer
          minimum: 1
        example: 1
      security:
      - key: []
      - {}
  /v2/models/{id}/versions/{version}/ready:
    get:
      tags:
      - inference protocol
      summary: Whether a version is ready
      operationId: v2_version_ready
      responses:
        '200':
          description: Ready
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelReady'
              example:
                name: street
                ready: true
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
        example: street
      - name: version
        in: path
        required: true
        schema:
          type: integer
          minimum: 1
        example: 1
      security:
      - key: []
      - {}
  /v2/repository/index:
    post:
      tags:
      - inference protocol
      summary: List the live models
      operationId: v2_index
      responses:
        '200':
          description: Every model that has a live version
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/IndexEntry'
              example:
              - name: street
                version: '1'
                state: READY
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
      parameters: []
      security:
      - key: []
      - {}
components:
  schemas:
    BTreeMap:
      type: object
      additionalProperties:
        type: string
      propertyNames:
        type: string
    Bend:
      type: object
      description: What is done to a feature with a heavy tail or wild cells, in this order.
      required:
      - feature
      properties:
        feature:
          type: integer
          description: From 0.
          minimum: 0
        asinh_unit:
          type:
          - number
          - 'null'
          format: double
          description: The value becomes asinh(value / `asinh_unit`).
        clip:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: It is then kept within these bounds.
    Candidate:
      type: object
      description: The parameters that a search can vary. Those that do not apply are absent.
      required:
      - kernel
      properties:
        kernel:
          $ref: '#/components/schemas/KernelName'
        c:
          oneOf:
          - $ref: '#/components/schemas/Cost'
          - type: 'null'
        gamma:
          type:
          - number
          - 'null'
          format: double
        degree:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        coef0:
          type:
          - number
          - 'null'
          format: double
        nu:
          type:
          - number
          - 'null'
          format: double
        epsilon:
          type:
          - number
          - 'null'
          format: double
        target_transform:
          oneOf:
          - $ref: '#/components/schemas/TargetTransform'
          - type: 'null'
    Change:
      type: object
      required:
      - name
      - from
      - to
      properties:
        name:
          type: string
          description: An option, or `data`, `rows`, `columns` or `classes`.
        from:
          description: '`null` if there was none. Of `columns` and `classes`, only those that were lost.'
        to:
          description: '`null` if there is none. Of `columns` and `classes`, only those that were gained.'
    ClassMetrics:
      type: object
      required:
      - class
      - rows
      properties:
        class:
          $ref: '#/components/schemas/Label'
        rows:
          type: integer
          minimum: 0
        precision:
          type:
          - number
          - 'null'
          format: double
        recall:
          type:
          - number
          - 'null'
          format: double
        f1:
          type:
          - number
          - 'null'
          format: double
    ClassificationMetrics:
      type: object
      required:
      - rows
      - accuracy
      - classes
      - confusion
      - per_class
      properties:
        rows:
          type: integer
          minimum: 0
        accuracy:
          type: number
          format: double
        balanced_accuracy:
          type:
          - number
          - 'null'
          format: double
          description: The mean recall of the classes that have rows.
        auc:
          type:
          - number
          - 'null'
          format: double
          description: For two classes, the area under the ROC curve of the decision values.
        average_precision:
          type:
          - number
          - 'null'
          format: double
          description: For two classes, the mean precision at which each `positive` row is found.
        log_loss:
          type:
          - number
          - 'null'
          format: double
          description: For a model with probabilities.
        classes:
          type: array
          items:
            $ref: '#/components/schemas/Label'
        confusion:
          type: array
          items:
            type: array
            items:
              type: integer
              minimum: 0
          description: A line for each true class and a column for each predicted one.
        per_class:
          type: array
          items:
            $ref: '#/components/schemas/ClassMetrics'
        positive:
          oneOf:
          - $ref: '#/components/schemas/Label'
            description: Of two classes, the one that matters.
          - type: 'null'
        precision_recall:
          type: array
          items:
            $ref: '#/components/schemas/OperatingPoint'
          description: For two classes, the threshold that reaches each tenth of the recall.
    ColumnKind:
      type: string
      enum:
      - number
      - category
      - text
      - date
      - vector
      - identifier
      - row_number
      - empty
      - nested
      - weight
      - ignored
    ColumnReport:
      type: object
      required:
      - name
      - kind
      - used
      properties:
        name:
          type: string
        kind:
          $ref: '#/components/schemas/ColumnKind'
        used:
          type: boolean
        reason:
          type:
          - string
          - 'null'
          description: Why it was left out.
        median:
          type:
          - number
          - 'null'
          format: double
          description: What a missing number is filled with.
        categories:
          type:
          - array
          - 'null'
          items:
            type:
            - string
            - 'null'
          description: In the order of their one-hot features; `null` is the missing category.
        terms:
          type:
          - integer
          - 'null'
          description: The size of a text's vocabulary.
          minimum: 0
        date_order:
          oneOf:
          - $ref: '#/components/schemas/DateOrder'
            description: How a date like 01/02/2026 is read.
          - type: 'null'
        range:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The earliest and latest date.
        length:
          type:
          - integer
          - 'null'
          description: The number of values in a vector.
          minimum: 0
    ColumnShift:
      allOf:
      - $ref: '#/components/schemas/Shift'
      - type: object
        required:
        - column
        properties:
          column:
            type: string
    Cost:
      oneOf:
      - type: number
        format: double
      - type: string
      description: A number, or `"inf"` for the hard margin.
    DataFile:
      type: object
      description: The body that held the rows, or a form's file, after decompression.
      required:
      - sha256
      - bytes
      properties:
        sha256:
          type: string
        bytes:
          type: integer
          minimum: 0
        name:
          type:
          - string
          - 'null'
          description: A form's file has one.
    DateOrder:
      type: string
      enum:
      - dmy
      - mdy
    Drift:
      type: object
      required:
      - rows
      - drifted
      - columns
      - predictions
      properties:
        rows:
          type: integer
          minimum: 0
        drifted:
          type: boolean
          description: Whether any column or the predictions have.
        columns:
          type: array
          items:
            $ref: '#/components/schemas/ColumnShift'
          description: Largest shift first.
        predictions:
          $ref: '#/components/schemas/Shift'
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Warning'
    DriftReport:
      allOf:
      - $ref: '#/components/schemas/Drift'
      - type: object
        required:
        - model
        - version
        properties:
          model:
            type: string
          version:
            type: integer
            format: int32
            minimum: 0
    Error:
      type: object
      description: What was wrong, and what would work.
      required:
      - error
      - code
      properties:
        error:
          type: string
        code:
          type: string
        field:
          type:
          - string
          - 'null'
          description: The option or part of the body to blame.
        row:
          type:
          - integer
          - 'null'
          description: The row to blame, counted from 1 without the header.
          minimum: 0
        line:
          type:
          - integer
          - 'null'
          description: The line of a text file to blame, counted from 1.
          minimum: 0
        column:
          type:
          - string
          - 'null'
          description: The name of the column to blame, or its number from 1.
      examples:
      - error: row 3 has 2 values, the model takes 4
        code: wrong_width
        row: 3
    Evaluation:
      allOf:
      - $ref: '#/components/schemas/Metrics'
      - type: object
        required:
        - model
        - version
        properties:
          model:
            type: string
          version:
            type: integer
            format: int32
            minimum: 0
          warnings:
            type: array
            items:
              $ref: '#/components/schemas/Warning'
    Explanation:
      type: object
      required:
      - prediction
      - baseline
      - reasons
      - machines
      properties:
        prediction:
          $ref: '#/components/schemas/Label'
        baseline:
          type: number
          format: double
          description: |-
            The mean answer for typical training rows. With every column's `effect` it adds up to the
            decision value, which among more than two classes is the predicted one's, or to the prediction.
        reasons:
          type: array
          items:
            $ref: '#/components/schemas/Reason'
          description: The columns that move the answer most, in that order.
        machines:
          type: array
          items:
            $ref: '#/components/schemas/MachineExplanation'
          description: The one machine; with more than two classes, those that pit the prediction against another.
    Explanations:
      type: object
      required:
      - model
      - version
      - explanations
      properties:
        model:
          type: string
        version:
          type: integer
          format: int32
          minimum: 0
        explanations:
          type: array
          items:
            $ref: '#/components/schemas/Explanation'
          description: One for each row.
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Warning'
    FeatureTerm:
      type: object
      required:
      - feature
      - term
      properties:
        feature:
          type: string
        term:
          type: number
          format: double
          description: wⱼuⱼ, with u as the kernel sees it.
    Health:
      type: object
      description: Clients differ in which field they read, so both probes give both.
      required:
      - live
      - ready
      properties:
        live:
          type: boolean
        ready:
          type: boolean
    Importance:
      type: object
      required:
      - column
      - share
      properties:
        column:
          type: string
        share:
          type: number
          format: double
          description: |-
            The mean squared change of the answers when its cells are swapped between training rows, as a
            share of all columns'.
    Importances:
      type: object
      required:
      - model
      - version
      - importance
      properties:
        model:
          type: string
        version:
          type: integer
          format: int32
          minimum: 0
        importance:
          type: array
          items:
            $ref: '#/components/schemas/Importance'
          description: Every used column, largest first. The shares add up to 1.
    IndexEntry:
      type: object
      required:
      - name
      - version
      - state
      properties:
        name:
          type: string
        version:
          type: string
        state:
          type: string
    InferenceRequest:
      type: object
      description: Unknown fields are ignored, because clients add their own.
      required:
      - inputs
      properties:
        id:
          type:
          - string
          - 'null'
        inputs:
          type: array
          items:
            $ref: '#/components/schemas/InputTensor'
        outputs:
          type:
          - array
          - 'null'
          items:
            type: object
            required:
            - name
            properties:
              name:
                type: string
              parameters:
                oneOf:
                - type: object
                  properties:
                    binary_data_output:
                      type:
                      - boolean
                      - 'null'
                      description: 'On the request: whether outputs come back in binary.'
                    binary_data:
                      type:
                      - boolean
                      - 'null'
                      description: 'On an output: the same for it alone.'
                - type: 'null'
          description: '`predict` alone by default; also `decision_function` and `predict_proba`.'
        parameters:
          oneOf:
          - type: object
            properties:
              binary_data_output:
                type:
                - boolean
                - 'null'
                description: 'On the request: whether outputs come back in binary.'
              binary_data:
                type:
                - boolean
                - 'null'
                description: 'On an output: the same for it alone.'
          - type: 'null'
    InferenceResponse:
      type: object
      required:
      - model_name
      - model_version
      - id
      - outputs
      properties:
        model_name:
          type: string
        model_version:
          type: string
        id:
          type: string
        outputs:
          type: array
          items:
            $ref: '#/components/schemas/OutputTensor'
        parameters:
          type:
          - object
          - 'null'
          description: '`warnings` says if a cell was filled in, unseen or out of range.'
    InputTensor:
      type: object
      required:
      - name
      - shape
      - datatype
      properties:
        name:
          type: string
        shape:
          type: array
          items:
            type: integer
            minimum: 0
        datatype:
          type: string
          description: '`FP16`, `FP32`, `FP64`, `INT8`…`INT64`, `UINT8`…`UINT64`, `BOOL` or `BYTES`.'
        data:
          type:
          - array
          - 'null'
          items: {}
          description: The values in row-major order, unless they follow the JSON in binary.
        parameters:
          oneOf:
          - type: object
            properties:
              binary_data_size:
                type:
                - integer
                - 'null'
                minimum: 0
          - type: 'null'
    Job:
      type: object
      description: One training, waited for or not.
      required:
      - id
      - state
      - model
      - progress
      - waited
      - attempts
      - created_at
      properties:
        id:
          type: string
        state:
          $ref: '#/components/schemas/JobState'
        model:
          type: string
        version:
          type:
          - integer
          - 'null'
          format: int32
          description: The version that it published.
          minimum: 0
        progress:
          $ref: '#/components/schemas/Progress'
        error:
          oneOf:
          - $ref: '#/components/schemas/Error'
          - type: 'null'
        waited:
          type: boolean
          description: Whether a client is waiting for it.
        attempts:
          type: integer
          format: int32
          description: How many times it has been started.
          minimum: 0
        created_at:
          type: string
          format: date-time
        finished_at:
          type:
          - string
          - 'null'
          format: date-time
    JobList:
      type: object
      required:
      - jobs
      properties:
        jobs:
          type: array
          items:
            $ref: '#/components/schemas/Job'
        next:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page, if there is one.
    JobState:
      type: string
      enum:
      - queued
      - running
      - succeeded
      - failed
      - cancelled
    KernelName:
      type: string
      enum:
      - rbf
      - linear
      - poly
      - sigmoid
      - precomputed
      - laplace
    Label:
      oneOf:
      - type: boolean
      - type: number
        format: double
      - type: string
      description: A class, as the caller wrote it.
    LogTarget:
      type: object
      description: The machine answers with ln(target + shift).
      required:
      - shift
      properties:
        shift:
          type: number
          format: double
          description: 0, or if a target was 0, the smallest one that was not.
    MachineExplanation:
      type: object
      description: |-
        `decision_value` is the sum of each `term` of `support_vectors`, `remainder` and `b`. Under
        `target_transform=log` it is the logarithm of the prediction.
      required:
      - decision_value
      - support_vectors
      - remainder
      - b
      properties:
        negative:
          oneOf:
          - $ref: '#/components/schemas/Label'
          - type: 'null'
        positive:
          oneOf:
          - $ref: '#/components/schemas/Label'
          - type: 'null'
        decision_value:
          type: number
          format: double
        support_vectors:
          type: array
          items:
            $ref: '#/components/schemas/SupportTerm'
          description: Those that pull hardest, in that order.
        remainder:
          type: number
          format: double
          description: The terms of all the others.
        b:
          type: number
          format: double
        features:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/FeatureTerm'
          description: For the linear kernel, the features that are not 0, largest first. They too add up with `b`.
    MachineSolution:
      type: object
      required:
      - rows
      - alpha
      - y
      - b
      properties:
        negative:
          oneOf:
          - $ref: '#/components/schemas/Label'
          - type: 'null'
        positive:
          oneOf:
          - $ref: '#/components/schemas/Label'
          - type: 'null'
        rows:
          type: array
          items:
            type: integer
            format: int32
            minimum: 0
          description: The training rows of its support vectors, from 0.
        alpha:
          type: array
          items:
            type: number
            format: double
        y:
          type: array
          items:
            type: integer
            format: int32
          description: 1 or −1. In regression, 1 for a target above the fit.
        b:
          type: number
          format: double
        w:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: For the linear kernel, Σ αᵢ yᵢ xᵢ. It is left out if all machines' would pass 10⁷ numbers.
        margin_width:
          type:
          - number
          - 'null'
          format: double
          description: 2/‖w‖
        unscaled:
          oneOf:
          - $ref: '#/components/schemas/Plane'
            description: With a scaler that has no `bends`, the same plane in the caller's units.
          - type: 'null'
        sigmoid:
          type:
          - object
          - 'null'
          description: P(positive) = 1 / (1 + exp(−(slope × f + intercept)))
    MachineType:
      type: string
      enum:
      - c_svc
      - nu_svc
      - epsilon_svr
      - nu_svr
      - one_class
    Metric:
      type: string
      description: What a search can optimise.
      enum:
      - accuracy
      - balanced_accuracy
      - f1
      - auc
      - average_precision
      - log_loss
      - rmse
      - mae
      - r2
    Metrics:
      oneOf:
      - $ref: '#/components/schemas/ClassificationMetrics'
      - $ref: '#/components/schemas/RegressionMetrics'
      description: A metric that is undefined is `null`.
    Model:
      allOf:
      - $ref: '#/components/schemas/Report'
      - type: object
        required:
        - id
        - version
        - live
        - created_at
        properties:
          id:
            type: string
          version:
            type: integer
            format: int32
            minimum: 0
          live:
            type: boolean
            description: Whether this is the version that answers when none is named.
          created_at:
            type: string
            format: date-time
          breaks:
            type: array
            items:
              type: string
            description: |-
              In a list of versions, how this one would break the callers of the live one. After a
              promotion, how it breaks those of the one that it replaced.
          score:
            oneOf:
            - $ref: '#/components/schemas/Score'
              description: If it was validated.
            - type: 'null'
          changes:
            type:
            - array
            - 'null'
            items:
              $ref: '#/components/schemas/Change'
            description: In a list of versions, what differs from the one before.
      description: One version of a model.
    ModelList:
      type: object
      required:
      - models
      properties:
        models:
          type: array
          items:
            $ref: '#/components/schemas/Model'
        next:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page, if there is one.
    ModelMetadata:
      type: object
      required:
      - name
      - versions
      - platform
      - inputs
      - outputs
      properties:
        name:
          type: string
        versions:
          type: array
          items:
            type: string
        platform:
          type: string
        inputs:
          type: array
          items:
            $ref: '#/components/schemas/TensorMetadata'
          description: One matrix, or for a table with more than numbers one tensor a column. Either form is accepted.
        outputs:
          type: array
          items:
            $ref: '#/components/schemas/TensorMetadata'
    ModelReady:
      type: object
      required:
      - name
      - ready
      properties:
        name:
          type: string
        ready:
          type: boolean
    OperatingPoint:
      type: object
      description: What a `threshold` gives for the positive class.
      required:
      - threshold
      - precision
      - recall
      properties:
        threshold:
          type: number
          format: double
        precision:
          type: number
          format: double
        recall:
          type: number
          format: double
    Outcome:
      type: string
      enum:
      - best
      - scored
      - hopeless
      - too_slow
      - failed
    OutputTensor:
      type: object
      required:
      - name
      - datatype
      - shape
      properties:
        name:
          type: string
        datatype:
          type: string
        shape:
          type: array
          items:
            type: integer
            minimum: 0
        data:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Label'
        parameters:
          oneOf:
          - type: object
            required:
            - binary_data_size
            properties:
              binary_data_size:
                type: integer
                minimum: 0
          - type: 'null'
    Params:
      allOf:
      - $ref: '#/components/schemas/Candidate'
      - type: object
        required:
        - type
        - scale
        properties:
          type:
            $ref: '#/components/schemas/MachineType'
          scale:
            $ref: '#/components/schemas/Scale'
          scale_target:
            type:
            - boolean
            - 'null'
          column_weights:
            type: object
            description: The factor on each column's features.
            additionalProperties:
              type: number
              format: double
            propertyNames:
              type: string
          positive:
            oneOf:
            - $ref: '#/components/schemas/Label'
            - type: 'null'
          threshold:
            type:
            - number
            - 'null'
            format: double
          contamination:
            type:
            - number
            - 'null'
            format: double
          tol:
            type:
            - number
            - 'null'
            format: double
      description: Resolved options. Sent again with the same data, they give the same model.
    Phase:
      type: string
      enum:
      - waiting
      - reading
      - validating
      - searching
      - training
      - calibrating
      - saving
      - done
    Plane:
      type: object
      required:
      - w
      - b
      properties:
        w:
          type: array
          items:
            type: number
            format: double
        b:
          type: number
          format: double
    Predictions:
      type: object
      required:
      - model
      - version
      properties:
        model:
          type: string
        version:
          type: integer
          format: int32
          minimum: 0
        classes:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Label'
          description: The order of `probabilities`, and of `decision_values` with more than two classes.
        predictions:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Label'
          description: A class, a value, or for one-class 1 (inlier) or −1 (outlier).
        decision_values:
          type:
          - array
          - 'null'
          items: {}
          description: A number for each row, at least 0 for `classes[1]`; with more classes, a score for each.
        probabilities:
          type:
          - array
          - 'null'
          items:
            type: array
            items:
              type: number
              format: double
        keep:
          type:
          - object
          - 'null'
          description: The columns named in `keep`.
          additionalProperties:
            type: array
            items: {}
          propertyNames:
            type: string
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Warning'
    Progress:
      type: object
      description: |-
        Phases follow in order and counts only rise, unless the job has to wait for memory and starts
        again. `machines` grows as a training goes on.
      required:
      - phase
      - machines_done
      - machines
      - candidates_done
      - candidates
      - iterations
      properties:
        phase:
          $ref: '#/components/schemas/Phase'
        machines_done:
          type: integer
          format: int64
          minimum: 0
        machines:
          type: integer
          format: int64
          minimum: 0
        candidates_done:
          type: number
          format: double
          description: A candidate that has run some of its folds counts in part.
        candidates:
          type: number
          format: double
          description: Known from the start. For `search=auto` it is the most that may be tried.
        iterations:
          type: integer
          format: int64
          minimum: 0
        kernel_values:
          type: integer
          format: int64
          description: How many the solvers have computed.
          minimum: 0
        gap:
          type:
          - number
          - 'null'
          format: double
          description: The latest KKT violation. A machine is done when it reaches `tol`.
        tol:
          type:
          - number
          - 'null'
          format: double
    Promotion:
      type: object
      required:
      - version
      properties:
        version:
          type: integer
          format: int32
          minimum: 1
      additionalProperties: false
    Provenance:
      type: object
      description: Versions of format 1 and LIBSVM imports have neither `options` nor `data`.
      properties:
        options:
          type:
          - object
          - 'null'
          description: The options as they were asked for, which `like` repeats. A list of weights is not kept.
        like:
          type:
          - integer
          - 'null'
          format: int32
          description: The version that `like` took options from.
          minimum: 0
        data:
          oneOf:
          - $ref: '#/components/schemas/DataFile'
          - type: 'null'
        metadata:
          $ref: '#/components/schemas/BTreeMap'
    Reason:
      type: object
      required:
      - column
      - effect
      properties:
        column:
          type: string
        value:
          oneOf:
          - $ref: '#/components/schemas/Label'
            description: The row's cell. A vector, and a cell that is missing, have none.
          - type: 'null'
        effect:
          type: number
          format: double
          description: How much higher the answer is for it than for typical training rows' cells.
    RegressionMetrics:
      type: object
      required:
      - rows
      - rmse
      - mae
      - r2
      properties:
        rows:
          type: integer
          minimum: 0
        rmse:
          type:
          - number
          - 'null'
          format: double
        mae:
          type:
          - number
          - 'null'
          format: double
        r2:
          type:
          - number
          - 'null'
          format: double
    Report:
      allOf:
      - $ref: '#/components/schemas/Provenance'
      - type: object
        required:
        - params
        - n_features
        - training
        - warnings
        properties:
          params:
            $ref: '#/components/schemas/Params'
          classes:
            type:
            - array
            - 'null'
            items:
              $ref: '#/components/schemas/Label'
            description: In sorted order.
          n_features:
            type: integer
            description: After encoding.
            minimum: 0
          columns:
            type:
            - array
            - 'null'
            items:
              $ref: '#/components/schemas/ColumnReport'
            description: For a table, every column but the target. Rows sent as arrays follow the used ones.
          training:
            $ref: '#/components/schemas/Training'
          threshold:
            oneOf:
            - $ref: '#/components/schemas/ThresholdReport'
            - type: 'null'
          validation:
            oneOf:
            - $ref: '#/components/schemas/Validation'
            - type: 'null'
          search:
            type:
            - array
            - 'null'
            items:
              $ref: '#/components/schemas/Trial'
            description: Every candidate of a search.
          warnings:
            type: array
            items:
              $ref: '#/components/schemas/Warning'
    Scale:
      type: string
      enum:
      - none
      - standard
      - robust
      - minmax
    Scaler:
      type: object
      description: The kernel sees (value − offset) × factor for each feature, after any bend.
      required:
      - offsets
      - factors
      properties:
        offsets:
          type: array
          items:
            type: number
            format: double
        factors:
          type: array
          items:
            type: number
            format: double
          description: 0 for a feature that was constant in training.
        bends:
          type: array
          items:
            $ref: '#/components/schemas/Bend'
          description: By ascending feature.
    Score:
      type: object
      description: A model's validated `metric`.
      required:
      - metric
      - value
      properties:
        metric:
          $ref: '#/components/schemas/Metric'
        value:
          type: number
          format: double
    ServerMetadata:
      type: object
      required:
      - name
      - version
      - extensions
      properties:
        name:
          type: string
        version:
          type: string
        extensions:
          type: array
          items:
            type: string
    Severity:
      type: string
      enum:
      - serious
      - note
    Shift:
      type: object
      required:
      - shift
      - limit
      - drifted
      properties:
        shift:
          type: number
          format: double
          description: |-
            The share of the rows that would have to change for them to be spread as in training,
            beyond what chance gives for so many rows.
        limit:
          type: number
          format: double
          description: A larger shift counts as drift. It is 0.1, or more for few rows.
        drifted:
          type: boolean
    Solution:
      allOf:
      - $ref: '#/components/schemas/Candidate'
      - type: object
        required:
        - machines
        - support_rows
        - support_vectors
        properties:
          machines:
            type: array
            items:
              $ref: '#/components/schemas/MachineSolution'
            description: One for each pair of classes.
          support_rows:
            type: array
            items:
              type: integer
              format: int32
              minimum: 0
            description: The training row of each of `support_vectors`, from 0.
          support_vectors:
            type: array
            items:
              $ref: '#/components/schemas/Vector'
            description: 'As the kernel sees them: encoded and scaled.'
          features:
            type:
            - array
            - 'null'
            items:
              type: string
            description: For a table, what each feature stands for.
          scaler:
            oneOf:
            - $ref: '#/components/schemas/Scaler'
            - type: 'null'
          log_target:
            oneOf:
            - $ref: '#/components/schemas/LogTarget'
              description: Under `target_transform=log`, the prediction is exp(f) − `shift`.
            - type: 'null'
          class_weights:
            type: array
            items:
              type: number
              format: double
            description: With probabilities, the class with the most weight × probability is predicted.
          threshold:
            type:
            - object
            - 'null'
            description: It decides in place of the sign and the class weights. `class` counts from 0.
      description: f(u) = Σ αᵢ yᵢ K(xᵢ, u) + b, with u scaled by `scaler` if there is one.
    Status:
      type: object
      required:
      - status
      properties:
        status:
          type: string
    SupportTerm:
      type: object
      required:
      - row
      - term
      properties:
        row:
          type: integer
          format: int32
          description: In the training data, from 0.
          minimum: 0
        label:
          oneOf:
          - $ref: '#/components/schemas/Label'
            description: Its class or target.
          - type: 'null'
        term:
          type: number
          format: double
          description: αᵢyᵢ K(xᵢ, u)
    TableDescription:
      type: object
      description: What a training would make of a table.
      required:
      - rows
      - n_features
      - columns
      - warnings
      properties:
        rows:
          type: integer
          description: Those that would be trained on.
          minimum: 0
        classes:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Label'
        n_features:
          type: integer
          minimum: 0
        columns:
          type: array
          items:
            $ref: '#/components/schemas/ColumnReport'
          description: Every column but the target. Rows of plain numbers have none.
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Warning'
    TargetTransform:
      type: string
      enum:
      - none
      - log
    TensorMetadata:
      type: object
      required:
      - name
      - datatype
      - shape
      properties:
        name:
          type: string
        datatype:
          type: string
        shape:
          type: array
          items:
            type: integer
            format: int64
    ThresholdReport:
      type: object
      description: Where the positive class begins to be predicted.
      required:
      - value
      properties:
        value:
          type: number
          format: double
          description: Its probability or, without probabilities, the decision value.
        precision:
          type:
          - number
          - 'null'
          format: double
          description: Out of fold, if the model was validated.
        recall:
          type:
          - number
          - 'null'
          format: double
    Training:
      type: object
      description: A model imported from a LIBSVM file has only `support_vectors`.
      required:
      - support_vectors
      properties:
        rows:
          type:
          - integer
          - 'null'
          minimum: 0
        skipped_rows:
          type:
          - integer
          - 'null'
          description: Rows that had no target.
          minimum: 0
        support_vectors:
          type: integer
          minimum: 0
        iterations:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
        objective:
          type:
          - number
          - 'null'
          format: double
          description: The dual objective in its maximised form, summed over machines.
        gap:
          type:
          - number
          - 'null'
          format: double
          description: The largest KKT violation left.
        seconds:
          type:
          - number
          - 'null'
          format: double
    Trial:
      type: object
      description: One candidate of a search.
      required:
      - params
      - folds
      - status
      properties:
        params:
          $ref: '#/components/schemas/Candidate'
        weighting:
          type:
          - integer
          - 'null'
          description: Which round of learnt column weights it had, if any.
          minimum: 0
        balanced:
          type: boolean
          description: Whether the search gave it `class_weight=balanced`.
        score:
          type:
          - number
          - 'null'
          format: double
          description: The `metric` over the folds that it ran.
        folds:
          type: integer
          minimum: 0
        status:
          $ref: '#/components/schemas/Outcome'
        reason:
          type:
          - string
          - 'null'
          description: Why it was given up.
    Validation:
      allOf:
      - $ref: '#/components/schemas/Metrics'
      - type: object
        properties:
          metric:
            oneOf:
            - $ref: '#/components/schemas/Metric'
              description: What `folds` and `baseline` are in.
            - type: 'null'
          folds:
            type: array
            items:
              type:
              - number
              - 'null'
              format: double
            description: The metric in each fold.
          baseline:
            type:
            - number
            - 'null'
            format: double
            description: The metric of always answering the commonest class or the mean.
          groups:
            type:
            - integer
            - 'null'
            description: With `group`, how many groups the rows are in.
            minimum: 0
      description: The metrics of out-of-fold predictions. Models of format 1 have nothing more.
    Vector:
      oneOf:
      - type: array
        items:
          type: number
          format: double
      - type: object
        description: For models of over 1,000 features that were trained on sparse or one-hot rows.
        required:
        - indices
        - values
        properties:
          indices:
            type: array
            items:
              type: integer
              format: int32
              minimum: 0
          values:
            type: array
            items:
              type: number
              format: double
    VersionList:
      type: object
      required:
      - versions
      properties:
        versions:
          type: array
          items:
            $ref: '#/components/schemas/Model'
        next:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page, if there is one.
    Warning:
      type: object
      required:
      - code
      - severity
      - message
      properties:
        code:
          $ref: '#/components/schemas/WarningCode'
        severity:
          $ref: '#/components/schemas/Severity'
        message:
          type: string
    WarningCode:
      type: string
      enum:
      - assumed_kind
      - assumed_type
      - badly_scaled
      - breaks_callers
      - class_dropped
      - column_left_out
      - default_nu
      - filled_in
      - header_ignored
      - low_recall
      - mostly_support_vectors
      - no_better_than_baseline
      - not_convex
      - not_promoted
      - options_dropped
      - out_of_range
      - possible_leak
      - possible_missing_marker
      - predicts_one_class
      - similar_labels
      - skipped_rows
      - target_ignored
      - totals_skipped
      - unequal_classes
      - unknown_labels
      - unseen_category
      - unused_option
      - wild_values
  securitySchemes:
    key:
      type: http
      scheme: bearer
      description: Needed if the server has `--api-key`.
  responses:
    Error:
      description: What was wrong, and what would work. A 429 or 503 has `Retry-After`.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
