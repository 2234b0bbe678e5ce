# Prometheus rules for a profilerd that serves metrics. List this file under `rule_files`.
groups:
  - name: profilerd
    rules:
      - alert: LastingCpuRegression
        # The service reports only changes that have lasted, so no `for` is needed.
        expr: max by (service, function) (profilerd_regression_cores) > 0.05
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.function }} in {{ $labels.service }} costs {{ $value | printf "%.2f" }} cores more on a host'
          description: Run `profctl changes` on that host, or on the fleet's store.
