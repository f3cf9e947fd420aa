{
  "version": 1,
  "tokens": {
    "access_token": "stored-access",
    "token_type": "DPoP",
    "expires_in": 3600,
    "scope": "read",
    "refresh_token": "stored-refresh",
    "expires_at": 1767225600.25,
    "hermes_issuer": "https://example.com"
  },
  "dpop_key": "MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgIYRsvkl4Hj4C7F-GYxkdBofFD49HkrmLuheJn033xvmhRANCAAQvnTjbeOd9jx7H6TPaPlL5u7O-vGCNljbmNqrtAi4gaOvZ8GAWwibrEo6hbBA0yQ8hYCzA2EklXKLIFZYPv2JF",
  "client": {
    "client_id": "stored-client",
    "redirect_uris": [
      "http://127.0.0.1:27891/callback"
    ],
    "token_endpoint_auth_method": "none",
    "client_name": "Hermes Agent",
    "application_type": "native",
    "grant_types": [
      "authorization_code",
      "refresh_token"
    ],
    "response_types": [
      "code"
    ],
    "scope": "read"
  },
  "metadata": {
    "issuer": "https://example.com",
    "authorization_endpoint": "https://example.com/authorize",
    "token_endpoint": "https://example.com/token",
    "registration_endpoint": "https://example.com/register",
    "code_challenge_methods_supported": [
      "S256"
    ]
  },
  "binding": {
    "url": "https://example.com/mcp",
    "resource": "https://example.com/mcp",
    "renewed": null,
    "demand": null
  }
}
