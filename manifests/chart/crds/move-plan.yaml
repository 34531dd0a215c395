# A MovePlan evicts pods in any namespace. No role here lets anyone create one, so only a cluster
# administrator can.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: moveplans.py-scheduler.dev
spec:
  group: py-scheduler.dev
  scope: Cluster
  names: {kind: MovePlan, plural: moveplans, singular: moveplan}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Done, type: integer, jsonPath: .status.done}
        - {name: Moves, type: integer, jsonPath: .status.total}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: Moves of pods that py-scheduler carries out in order. Deleting it stops them.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [moves]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: a MovePlan cannot be changed, so delete it and create another
              properties:
                schedulerName:
                  description: The controller that has this profile carries out the plan.
                  type: string
                  default: py-scheduler
                parallelism:
                  description: The most moves that are in flight at once.
                  type: integer
                  minimum: 1
                  maximum: 16
                  default: 5
                timeoutSeconds:
                  description: How long one move may take, until its replacement is Ready.
                  type: integer
                  minimum: 1
                  maximum: 86400
                  default: 600
                include:
                  description: The kinds of guarded pod that may be moved all the same.
                  type: array
                  default: []
                  items:
                    type: string
                    enum: [local-data, jobs, system-critical, do-not-evict]
                emptiedNodes:
                  description: These are cordoned first, and uncordoned if the plan stops.
                  type: array
                  default: []
                  items: {type: string, pattern: "^[a-z0-9][a-z0-9.-]*$"}
                moves:
                  type: array
                  items:
                    type: object
                    required: [pod, uid, from, to, reason]
                    properties:
                      pod:
                        description: The pod, as namespace/name.
                        type: string
                        pattern: "^[a-z0-9-]+/[a-z0-9.-]+$"
                      uid: {type: string, minLength: 1}
                      from: {type: string, minLength: 1}
                      to: {type: string, minLength: 1}
                      reason: {type: string}
                      onlyReplica:
                        description: The workload is down until the replacement is Ready.
                        type: boolean
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum: [Pending, Running, Stopping, Stopped, Succeeded]
                message:
                  description: What the plan waits for, or why it has stopped.
                  type: string
                started: {type: integer}
                done: {type: integer}
                total: {type: integer}
                inFlight:
                  description: What a new leader needs to finish the moves that have started.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
