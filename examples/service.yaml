# A model server whose replicas each get one L4. It needs only the bundled policy: raypolicy explain service.yaml
# KubeRay answers a changed template with a second cluster, so a policy edit never changes a stored one.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: chat
  annotations:
    raypolicy.dev/head.cpu: "2"
    raypolicy.dev/head.memory: 8Gi
    raypolicy.dev/worker.accelerator: L4
    raypolicy.dev/worker.cpu: "8"
    raypolicy.dev/worker.memory: 32Gi
spec:
  serveConfigV2: |
    applications:
      - name: chat
        import_path: chat:app
        deployments:
          - {name: Model, num_replicas: 2, ray_actor_options: {num_gpus: 1}}
  rayClusterConfig:
    headGroupSpec:
      rayStartParams: {}
      template: &pod {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
    workerGroupSpecs: [{groupName: gpu, replicas: 2, minReplicas: 2, maxReplicas: 2, rayStartParams: {}, template: *pod}]
