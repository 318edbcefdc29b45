# Semgrep's own rule sets need the network. A rule of severity ERROR is serious, so it must be hard to set off by
# honest code: `pattern-not` with "..." also passes over a name that only ever holds a literal.
rules:
  - id: python-shell-injection
    languages: [python]
    severity: ERROR
    message: A shell runs a command that is built at run time. Pass a list of arguments, with no shell.
    patterns:
      - pattern-either:
          - pattern: subprocess.$RUN($COMMAND, ..., shell=True, ...)
          - pattern: subprocess.getoutput($COMMAND)
          - pattern: subprocess.getstatusoutput($COMMAND)
          - pattern: asyncio.create_subprocess_shell($COMMAND, ...)
          - pattern: os.system($COMMAND)
          - pattern: os.popen($COMMAND, ...)
      - pattern-not: $CALL("...", ...)

  - id: python-eval
    languages: [python]
    severity: ERROR
    message: Text that is built at run time is run as code. Parse it, for example with ast.literal_eval.
    patterns:
      - pattern-either:
          - pattern: eval($CODE, ...)
          - pattern: exec($CODE, ...)
      - pattern-not: $CALL("...", ...)

  - id: python-unsafe-load
    languages: [python]
    severity: ERROR
    message: Loading this data can run code. Use JSON, or yaml.safe_load.
    pattern-either:
      - pattern: pickle.loads(...)
      - pattern: yaml.unsafe_load(...)
      - pattern: yaml.unsafe_load_all(...)

  - id: python-tls-off
    languages: [python]
    severity: ERROR
    message: The server's certificate is not checked.
    pattern-either:
      - pattern: requests.$CALL(..., verify=False, ...)
      - pattern: requests.Session().$CALL(..., verify=False, ...)
      - pattern: httpx.$CALL(..., verify=False, ...)
      - pattern: $CONTEXT.verify_mode = ssl.CERT_NONE

  - id: python-sql-injection
    languages: [python]
    severity: ERROR
    message: A value from the request becomes part of an SQL statement. Pass it as a parameter.
    mode: taint
    pattern-sources:
      - pattern: flask.request.$PART
      - pattern: request.GET
      - pattern: request.POST
    pattern-sanitizers:
      - pattern: int(...)
      - pattern: float(...)
      - patterns:
          - pattern: $TABLE[$KEY]
          - metavariable-regex: { metavariable: $TABLE, regex: "^[A-Z_]+$" }
    pattern-sinks:
      - patterns:
          - pattern: $CURSOR.execute($STATEMENT, ...)
          # A query builder's call, such as select(...).where(...), binds its values.
          - pattern-either:
              - pattern: $CURSOR.execute(f"...", ...)
              - pattern: $CURSOR.execute($LEFT + $RIGHT, ...)
              - pattern: $CURSOR.execute($LEFT % $RIGHT, ...)
              - pattern: $CURSOR.execute("...".format(...), ...)
          - focus-metavariable: $STATEMENT

  - id: js-shell-injection
    languages: [javascript, typescript]
    severity: ERROR
    message: A shell runs a command that is built at run time. Use execFile with a list of arguments.
    patterns:
      - pattern-either:
          - pattern: require("$MODULE").$RUN($COMMAND, ...)
          - patterns:
              - pattern-either:
                  - pattern-inside: |
                      $PROCESS = require("$MODULE");
                      ...
                  - pattern-inside: |
                      import * as $PROCESS from "$MODULE";
                      ...
                  - pattern-inside: |
                      import $PROCESS from "$MODULE";
                      ...
              - pattern: $PROCESS.$RUN($COMMAND, ...)
          - patterns:
              - pattern-either:
                  - pattern-inside: |
                      import { $RUN } from "$MODULE";
                      ...
                  - pattern-inside: |
                      var { $RUN } = require("$MODULE");
                      ...
              - pattern: $RUN($COMMAND, ...)
      - metavariable-regex: { metavariable: $MODULE, regex: "^(node:)?child_process$" }
      - metavariable-regex: { metavariable: $RUN, regex: "^exec(Sync)?$" }
      - pattern-not: $CALL("...", ...)

  - id: js-eval
    languages: [javascript, typescript]
    severity: ERROR
    message: Text that is built at run time is run as code. Parse it, for example with JSON.parse.
    patterns:
      - pattern-either:
          - pattern: eval($CODE)
          - pattern: new Function(..., $CODE)
      - pattern-not: eval("...")
      - pattern-not: new Function(..., "...")

  - id: js-tls-off
    languages: [javascript, typescript]
    severity: ERROR
    message: The server's certificate is not checked.
    pattern-either:
      - patterns:
          - pattern: "({ ..., rejectUnauthorized: false, ... })"
          # A server that asks for a client's certificate may check it by itself.
          - pattern-not: "({ ..., requestCert: true, ... })"
      - pattern: process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0"
      - pattern: process.env.NODE_TLS_REJECT_UNAUTHORIZED = 0
      - pattern: process.env["NODE_TLS_REJECT_UNAUTHORIZED"] = "0"

  - id: js-inner-html
    languages: [javascript, typescript]
    severity: WARNING
    message: Text that is built at run time becomes HTML. Use textContent, unless it is escaped.
    patterns:
      - pattern: $ELEMENT.innerHTML = $HTML
      - pattern-not: $ELEMENT.innerHTML = "..."
