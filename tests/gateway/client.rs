//! An MCP client of either era. All its requests have the id 1, so that any two clients' ids collide.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::http::{Request, Response};
use crate::listening::TOKEN;
use crate::support::{Entry, Home};

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";
pub const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    /// The fixture, speaking only this era.
    pub fn server(self, home: &Home, name: &str) -> Entry {
        match self {
            Self::Legacy => home.server(name),
            Self::Modern => home.server(name).quirk("era=modern").set("protocol", "stateless"),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    pub address: SocketAddr,
    pub path: String,
    pub name: &'static str,
    pub era: Era,
    pub token: String,
    capabilities: Value,
    session: Option<String>,
}

impl Client {
    pub fn connect(address: SocketAddr, path: &str, era: Era) -> Self {
        Self::connect_with(TOKEN, address, path, era)
    }

    pub fn connect_with(token: &str, address: SocketAddr, path: &str, era: Era) -> Self {
        Self::declaring(json!({"elicitation": {}, "sampling": {}}), token, address, path, era)
    }

    pub fn declaring(capabilities: Value, token: &str, address: SocketAddr, path: &str, era: Era) -> Self {
        let mut client = Self {
            address,
            path: path.into(),
            name: "tests",
            era,
            token: token.into(),
            capabilities,
            session: None,
        };
        if era == Era::Legacy {
            let response = client.initialize().send();
            client.session = Some(response.header("mcp-session-id").expect("a session").into());
            assert_eq!(client.notify("notifications/initialized", json!({})).status, 202);
        }
        client
    }

    pub fn initialize(&self) -> Request {
        let params =
            json!({"protocolVersion": LEGACY, "capabilities": self.capabilities, "clientInfo": self.info()});
        self.prepare("initialize", params).without("mcp-session-id")
    }

    /// A request with the headers that all of this client's have.
    pub fn http(&self, method: &str) -> Request {
        let request = Request::new(self.address, method, &self.path)
            .with("authorization", format!("Bearer {}", self.token));
        let request =
            request.with("mcp-protocol-version", if self.era == Era::Modern { MODERN } else { LEGACY });
        self.session.iter().fold(request, |request, session| request.with("mcp-session-id", session))
    }

    pub fn prepare(&self, method: &str, mut params: Value) -> Request {
        let mut request = self.http("POST");
        if self.era == Era::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            params["_meta"]["io.modelcontextprotocol/clientInfo"] = self.info();
            let name = params["name"].as_str().or(params["uri"].as_str()).or(params["taskId"].as_str());
            request =
                name.iter().fold(request.with("mcp-method", method), |it, name| it.with("mcp-name", name));
        }
        request.body(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    pub fn prepare_call(&self, tool: &str, arguments: Value) -> Request {
        self.prepare("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn notify(&self, method: &str, params: Value) -> Response {
        self.http("POST").body(json!({"jsonrpc": "2.0", "method": method, "params": params})).send()
    }

    #[track_caller]
    pub fn reply(&self, method: &str, params: Value) -> Value {
        self.prepare(method, params).send().messages().pop().expect("a reply")
    }

    #[track_caller]
    pub fn result(&self, method: &str, params: Value) -> Value {
        let reply = self.reply(method, params);
        reply.get("result").unwrap_or_else(|| panic!("{method} failed: {reply}")).clone()
    }

    /// The text of a call that succeeds.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> String {
        text(&self.result("tools/call", json!({"name": tool, "arguments": arguments})))
    }

    /// One member of each entry of a list.
    #[track_caller]
    pub fn list(&self, method: &str, key: &str, member: &str) -> Vec<String> {
        let result = self.result(method, json!({}));
        result[key]
            .as_array()
            .expect("a list")
            .iter()
            .map(|entry| entry[member].as_str().unwrap().into())
            .collect()
    }

    /// Opens a stream for changes to every list and to these resources, in the way of the client's era.
    #[track_caller]
    pub fn follow(&self, uris: &[&str]) -> Response {
        if self.era == Era::Modern {
            let wanted = json!({
                "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true,
                "resourceSubscriptions": uris,
            });
            let mut stream = self.prepare("subscriptions/listen", json!({"notifications": wanted})).send();
            assert_eq!(stream.event().unwrap()["params"]["notifications"], wanted);
            return stream;
        }
        for list in ["tools/list", "prompts/list", "resources/list"] {
            self.result(list, json!({}));
        }
        let stream = self.http("GET").send();
        for uri in uris {
            assert_eq!(self.result("resources/subscribe", json!({"uri": uri})), json!({}));
        }
        stream
    }

    /// Has a fixture send this notification, in the middle of a call.
    pub fn provoke(&self, server: &str, method: &str, params: Value) {
        let notification = json!({"jsonrpc": "2.0", "method": method, "params": params});
        let reply = r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"sent"}]}}"#;
        self.call(&format!("{server}__raw"), json!({"template": format!("{notification}\n{reply}\n")}));
    }

    fn info(&self) -> Value {
        json!({"name": self.name, "version": "1"})
    }
}

#[track_caller]
pub fn text(result: &Value) -> String {
    assert_ne!(result["isError"], true, "the call failed: {result}");
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}")).into()
}
