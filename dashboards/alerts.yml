# Prometheus alert rules for `opdiff serve`, scraped as the job "opdiff".
groups:
  - name: opdiff
    rules:
      - alert: OpdiffServerDown
        expr: up{job="opdiff"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "opdiff at {{ $labels.instance }} does not answer, and its workers are waiting"

      - alert: OpdiffCampaignStalled
        expr: opdiff_campaign_running == 1 and increase(opdiff_cases_total[5m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Campaign {{ $labels.campaign }} is running but judges no cases"

      - alert: OpdiffBackendDown
        expr: opdiff_backend_workers{state="down"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} does not answer {{ $value }} workers of campaign {{ $labels.campaign }}"

      - alert: OpdiffNewFinding
        expr: time() - opdiff_last_new_finding_timestamp_seconds < 3600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.backend }} has had a new or regressed finding in the last hour"
