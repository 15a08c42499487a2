apiVersion: v1
kind: Service
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "raypolicy.selector" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.port }}, targetPort: https}
