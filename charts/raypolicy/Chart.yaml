apiVersion: v2
name: raypolicy
description: A mutating admission webhook that sizes and places Ray pods
type: application
version: 0.1.0
appVersion: 0.1.0
# matchConditions are stable from 1.30.
kubeVersion: ">=1.30.0-0"
