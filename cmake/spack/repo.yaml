repo:
  namespace: mercer
