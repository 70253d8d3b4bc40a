"""A stand-in for the whole network, to run in a namespace that has only loopback.

It is a company's HTTPS proxy with a CA of its own. It forwards nothing, and answers for every host
below by itself. This module holds what its clients must know.
"""

PROXY_PORT = 3128
HTTPS_PORT = 443

AWS_REGION = "us-east-1"
VERTEX_REGION = "us-east5"
BEDROCK_HOST = f"bedrock-runtime.{AWS_REGION}.amazonaws.com"
MCP_HOST = "mcp.example.test"
SIGN_IN_HOST = "login.example.test"
API_HOST = "api.example.test"
# No config names this host, so toolspan has no reason to open it.
OTHER_HOST = "other.example.test"
HOSTS = (
    "api.anthropic.com",
    "api.openai.com",
    "chatgpt.com",
    "generativelanguage.googleapis.com",
    f"{VERTEX_REGION}-aiplatform.googleapis.com",
    BEDROCK_HOST,
    MCP_HOST,
    SIGN_IN_HOST,
    API_HOST,
    OTHER_HOST,
)
MCP_URL = f"https://{MCP_HOST}/mcp"

# The model follows its script only in a conversation with this prompt.
PROMPT = "Read me two passages."
# The metered model answers 429 the first time that a prompt has these words.
REFUSED_ONCE = "Hurry up."
QUOTA_PERCENT = 42

# Shaped like no provider's keys, so that they are not merely masked.
API_KEY = "dummy"
AWS_KEY_ID = "dummy-id"
AWS_SECRET = "dummy"
