slack:
  strict_scopes: true
  users: [{name: targetcard}]
  channels: [{name: lab}]
  tokens:
    - token: xoxb-local
      user: targetcard
      scopes: ["chat:write", "files:write", "files:read", "channels:read", "channels:history"]
