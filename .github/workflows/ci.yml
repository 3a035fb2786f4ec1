name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      # With CI set, the tests of trained models fail for want of their data, which is not in the repository.
      - run: env -u CI .ci/run
