# yaml-language-server: $schema=../../../policies/schema.json
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata: {name: gpus}
spec:
  worker:
    defaults: {perAccelerator: {cpu: 12}}
    allow: {max: {accelerators: 8}}
