groups:
  - name: pagesum
    rules:
      - alert: PagesumFoundDamage
        expr: pagesum_outcome{outcome="damaged"} == 1
        labels:
          severity: critical
        annotations:
          summary: "pagesum has found damage in {{ $labels.target }}."
      - alert: PagesumHasNotRun
        expr: time() - pagesum_last_run_timestamp_seconds > 36 * 3600 or absent(pagesum_last_run_timestamp_seconds)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "pagesum has not run for 36 hours, or its metrics are missing."
      - alert: PagesumRoundIsOverdue
        # A round may take several nights, so one unfinished run is no reason for an alert.
        expr: >-
          pagesum_last_run_timestamp_seconds
          unless time() - pagesum_last_complete_round_timestamp_seconds < 4 * 86400
        for: 3d
        labels:
          severity: warning
        annotations:
          summary: "pagesum has not been able to check all of {{ $labels.target }} for days."
      - alert: PagesumRecoveryPointIsOld
        expr: pagesum_last_run_timestamp_seconds - ignoring (server, path) group_right pagesum_recoverable_until_timestamp_seconds > 86400
        labels:
          severity: warning
        annotations:
          summary: "The last commit that can be recovered from {{ $labels.target }} was a day old when it was checked."
