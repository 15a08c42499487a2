apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: etl
  annotations: {raypolicy.dev/head.memory: 4Gi, raypolicy.dev/worker.cpu: "8", raypolicy.dev/worker.memory: 32Gi}
spec:
  scheduler:
    spec: {containers: [{name: scheduler, image: daskdev/dask, args: [dask, scheduler]}]}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: etl, dask.org/component: scheduler}
      ports: [{name: tcp-comm, port: 8786}]
  worker:
    replicas: 4
    spec: {containers: [{name: worker, image: daskdev/dask, args: [dask, worker]}]}
