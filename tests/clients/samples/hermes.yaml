model:
  default: some-model   # the agent's own

# What the agent may reach
mcp_servers:
  notes:
    command: uvx
    args: [--python, 3.10, notes-mcp]   # newer ones fail
    timeout: 120
    tools:
      exclude: ["delete_*"]
  calendar:
    url: https://calendar.example/mcp
    auth: oauth
    enabled: no

display:
  compact: true
