# Try it:  hermes-mcp --config config/example.yaml tools
# Every key is described in docs/configuration.md.

mcp_servers:
  # A small server built into hermes-mcp, so that this file works with nothing else installed.
  sample:
    command: ${hermesMcp} # the running executable
    args: [sample]

  # A Node server. Set `enabled: true` to use it.
  files:
    enabled: false
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem", "${workspaceFolder}"]
    # sandbox: {write: ["${workspaceFolder}"], network: false} # on Linux: nothing else is in its reach
    connect_timeout: 2m # the first start downloads the package
    tools:
      exclude: [write_file, edit_file, "move_*"] # names or globs

  # A Python server.
  git:
    enabled: false
    command: uvx
    args: [mcp-server-git, --repository, "${workspaceFolder}"]
    env:
      GIT_AUTHOR_NAME: ${GIT_AUTHOR_NAME:-Agent} # from ~/.hermes/.env or the environment
    timeout: 60s # the longest wait without an answer or progress
    lazy: true # once its tools are cached, start it only when one is called
    idle_timeout_seconds: 10m # and stop it again when unused
