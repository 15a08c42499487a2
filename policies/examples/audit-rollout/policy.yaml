# yaml-language-server: $schema=../../schema.json
# Trying a tighter policy on real traffic. When its findings are as expected, remove `mode: audit`.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: baseline
spec:
  all:
    defaults:
      limitRatio: {memory: 1}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: next-quarter
spec:
  mode: audit
  worker:
    defaults: {shm: 30%}
    allow:
      max: {cpu: 16}
