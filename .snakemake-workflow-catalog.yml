usage:
  mandatory-flags:
    desc: Install the gashap package first, as the README says. Without settings, the synthetic demo runs.
    flags: ""
  software-stack-deployment:
    conda: true
  report: true
