repo:
  namespace: mpidoctor
  api: v2.0
