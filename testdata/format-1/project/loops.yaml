version: 1
loops:
  - name: summarise-open-pull-requests-日本語で-5dbf
    trigger: "30 9 * * 1-5"
    prompt: summarise open pull requests, 日本語で
    tz: Europe/Berlin
    expires: never
    missed: skip
    priority: urgent
    read-only: true
    auto-task: true
  - name: review-the-log-813a
    trigger: every 6h
    prompt: review the log
    expires: never
    max-cost: 0.5
    max-turns: 9
    total-tokens: 900000
    subagent: true
    tools: read,grep
  - name: echo-changed-626d
    trigger: every 12h
    expires: never
    on-change: echo steady
    exec: echo changed
  - name: find-out-why-0869
    trigger: "event deploy:failed"
    prompt: find out why
    filter: "{\"env\":\"prod\"}"
    debounce: 30s
    expires: never
    subagent: true
  - name: mend-it-531a
    trigger: "event after:echo-changed-626d:failed"
    prompt: mend it
    max-fires: 3
  - name: release-loop-86a6
    trigger: "0 16 * * 5"
    expires: never
    flow: release.loop
    var: "{\"names\":\"core\"}"
  - name: run-the-tests-96c1
    trigger: "event file:src/**/*.go"
    prompt: run the tests
    expires: never
    until: test -e done
  - name: announce-it-b84c
    trigger: "event deploy:done"
    prompt: announce it
    expires: never
