# A Jinja template, which api_reference.py fills.
openapi: 3.1.0
info:
  title: polar-lda
  description: Multi-label text classification in many languages.
# {% if needs_key %}
security: [{key: []}]
# {% endif %}
paths:
  /predict:
    post:
      operationId: predict
      summary: Score texts
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Request"}
            example: {inputs: [A text., Another.], parameters: {language: auto, top_k: 3}}
      responses:
        "200":
          description: For each text, a list of its labels and scores, from the highest score down.
          content:
            application/json:
              schema:
                type: array
                items: {type: array, items: {$ref: "#/components/schemas/Score"}}
        "401": &error
          description: The server has an API key, and the request did not send it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
        "403":
          <<: *error
          description: The server listens on localhost, and the request is for or from another site.
        "413":
          <<: *error
          description: >-
            The request has more than {{ limits.texts }} texts, {{ limits.characters }} characters or
            {{ limits.body_bytes }} bytes, or a text of more than {{ limits.characters_of_a_text }}
            characters.
        "422":
          <<: *error
          description: The request is malformed. The error names the cause.
        "429":
          <<: *error
          description: >-
            The queue, of {{ limits.queued_texts }} texts or {{ limits.queued_characters }} characters,
            has no room. Send the request again after the seconds in Retry-After.
        "500":
          <<: *error
          description: The model failed on this request.
  /info:
    get:
      operationId: info
      summary: Describe the model
      responses:
        "200":
          description: Its labels, languages, thresholds and licence notice, and the server's limits.
          content:
            application/json:
              schema: {type: object}
        "401": *error
  /health:
    get:
      operationId: health
      summary: Check that the server is up
      security: []
      responses:
        "200":
          description: The model is loaded. This route needs no key, and does not wait for the model.
          content:
            application/json:
              schema: {type: object, properties: {status: {const: ok}}}
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
  schemas:
    Request:
      type: object
      required: [inputs]
      properties:
        inputs:
          description: A text, an Input, or a list of those.
          anyOf:
            - &text {type: string}
            - &input {$ref: "#/components/schemas/Input"}
            - {type: array, items: {anyOf: [*text, *input]}}
        parameters:
          description: The Parameters, if any.
          anyOf: [{$ref: "#/components/schemas/Parameters"}, {type: "null"}]
    Input:
      type: object
      required: [text]
      properties:
        text: {type: string, description: The text.}
        language: &code
          type: [string, "null"]
          description: Its language, in place of the one in the parameters.
    Parameters:
      type: object
      properties:
        language:
          description: >-
            A code such as eng, or a list with one for each input. auto identifies each text's
            language. With none, or one that the model lacks, a text gets the pooled settings.
          anyOf: [*code, {type: array, items: *code}]
        top_k:
          type: [integer, "null"]
          minimum: 1
          description: How many labels to give. By default, all.
        only_predicted:
          type: [boolean, "null"]
          description: Give only the labels that reach their thresholds.
    Score:
      type: object
      required: [label, score]
      properties:
        label: {type: string, description: One of the model's labels.}
        score: {type: number, description: "From 0 to 1. Compare it with the label's threshold."}
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: "What was found, and what to do."}
