//! TLS and client certificates, with real handshakes.

use std::fs;
use std::sync::Arc;

use hermes_mcp::ErrorKind;
use pkcs8::pkcs5::pbes2::Parameters;
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;

use crate::cli::{self, assert_mentions};
use crate::client::{Client, entry};
use crate::rsa::{rsa_key, traditional_rsa_pem};
use crate::server::{Fault, KINDS, Kind, Server};
use crate::support::Home;

type Identity = (Certificate, KeyPair);

fn params(name: &str, is_authority: bool) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = if is_authority { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::NoCa };
    params
}

fn self_signed(params: &CertificateParams) -> Identity {
    let key = KeyPair::generate().unwrap();
    (params.self_signed(&key).unwrap(), key)
}

/// An authority, and a folder for files.
struct Pki {
    authority: CertifiedIssuer<'static, KeyPair>,
    home: Home,
}

impl Pki {
    fn new() -> Self {
        let authority =
            CertifiedIssuer::self_signed(params("authority.test", true), KeyPair::generate().unwrap());
        Self { authority: authority.unwrap(), home: Home::new() }
    }

    fn issue(&self, name: &str) -> Identity {
        let key = KeyPair::generate().unwrap();
        (params(name, false).signed_by(&key, &self.authority).unwrap(), key)
    }

    fn file(&self, name: &str, text: &str) -> String {
        let path = self.home.scratch().join(name);
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    fn bundle(&self) -> String {
        self.file("authority.pem", &self.authority.pem())
    }

    fn server(&self, kind: Kind) -> Server {
        serve(kind, &self.issue("127.0.0.1"), None, |_, _, _| {})
    }

    fn demanding_server(&self) -> Server {
        serve(Kind::Stateless, &self.issue("127.0.0.1"), Some(self), |_, _, _| {})
    }
}

/// `clients` is the authority whose certificates the server demands.
fn serve(kind: Kind, (certificate, key): &Identity, clients: Option<&Pki>, fault: impl Fault) -> Server {
    #[expect(deprecated, reason = "the provider that the crate itself uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |pki| {
        let mut roots = RootCertStore::empty();
        roots.add(pki.authority.der().clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        );
    Server::listen(kind, Some(config.unwrap().into()), fault)
}

fn encrypted(key: &KeyPair, passphrase: &str) -> String {
    let parameters = Parameters::generate_pbkdf2_sha256_aes256cbc(2048, b"salt and pepper", [7; 16]).unwrap();
    let key = pkcs8::PrivateKeyInfoRef::try_from(key.serialized_der()).unwrap();
    let document = key.encrypt_with_params(parameters, passphrase).unwrap();
    document.to_pem("ENCRYPTED PRIVATE KEY", pkcs8::LineEnding::LF).unwrap().to_string()
}

#[track_caller]
fn assert_distrusts(client: &Client, server: &Server) {
    client.echo("hello").fails(ErrorKind::Unavailable, &["certificate", "`ssl_verify`"]);
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn the_default_roots_refuse_an_unknown_authority() {
    let server = Pki::new().server(Kind::Stateless);
    assert_distrusts(&Client::of(&server), &server);
}

#[test]
fn the_systems_roots_follow_ssl_cert_file() {
    let pki = Pki::new();
    let server = pki.server(Kind::Stateless);
    let mut test = cli::command(&pki.home, &["test", &server.url()]);
    // macOS asks its keychain instead.
    cli::finish(test.env("SSL_CERT_FILE", pki.bundle())).exits(if cfg!(target_os = "macos") { 3 } else { 0 });
}

#[test]
fn a_bundle_is_trusted_on_every_transport() {
    let pki = Pki::new();
    let bundle = pki.file("bundle.pem", &(Pki::new().issue("other.test").0.pem() + &pki.authority.pem()));
    for kind in KINDS {
        let server = pki.server(kind);
        Client::start(entry(&server.url()).set("ssl_verify", &*bundle)).assert_undisturbed();
    }
}

#[test]
fn a_bundle_vouches_only_for_its_own_and_only_by_name() {
    let pki = Pki::new();
    for identity in
        [Pki::new().issue("127.0.0.1"), pki.issue("other.test"), self_signed(&params("127.0.0.1", true))]
    {
        let server = serve(Kind::Stateless, &identity, None, |_, _, _| {});
        assert_distrusts(&Client::start(entry(&server.url()).set("ssl_verify", pki.bundle())), &server);
    }
}

#[test]
fn a_self_signed_certificate_may_be_its_own_bundle() {
    let pki = Pki::new();
    for is_authority in [false, true] {
        let mut expired = params("127.0.0.1", is_authority);
        expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
        for (params, is_valid) in [
            (params("127.0.0.1", is_authority), true),
            (params("other.test", is_authority), false),
            (expired, false),
        ] {
            let identity = self_signed(&params);
            let server = serve(Kind::Stateless, &identity, None, |_, _, _| {});
            let client =
                Client::start(entry(&server.url()).set("ssl_verify", pki.file("own.pem", &identity.0.pem())));
            if is_valid { client.assert_echoes() } else { assert_distrusts(&client, &server) }
        }
    }
}

#[test]
fn verification_can_be_turned_off_with_a_warning() {
    let (server, home) = (Pki::new().server(Kind::Handshake), Home::new());
    home.configure([entry(&server.url()).set("ssl_verify", false)]);
    for args in [&["call", "demo.echo", "text=hello"][..], &["test"]] {
        assert_mentions(&cli::run(&home, args).exits(0).stderr, &["ssl_verify", "pose as this server"]);
    }
}

#[test]
fn a_redirect_from_https_to_http_is_not_followed() {
    let (pki, plain) = (Pki::new(), Server::sound(Kind::Stateless));
    let target = plain.url();
    let server = serve(Kind::Stateless, &pki.issue("127.0.0.1"), None, move |_, wire, _| {
        wire.respond(307, &[("location", &target)], "");
    });
    let client = Client::start(entry(&server.url()).set("ssl_verify", pki.bundle()));
    client.assert_refused_for_good(&[&plain.url(), "not secure", "last slash"]);
    assert_eq!(plain.requests().len(), 0);
}

#[test]
fn a_client_certificate_works_in_every_form() {
    let pki = Pki::new();
    let (server, (certificate, pair)) = (pki.demanding_server(), pki.issue("client.test"));
    let (cert, key) = (pki.file("cert.pem", &certificate.pem()), pki.file("key.pem", &pair.serialize_pem()));
    let locked = pki.file("locked.pem", &encrypted(&pair, "open sesame"));
    let both_locked = pki.file("both-locked.pem", &(certificate.pem() + &encrypted(&pair, "open sesame")));
    for (client_cert, client_key) in [
        (json!(pki.file("both.pem", &(certificate.pem() + &pair.serialize_pem()))), None),
        (json!(pki.file("reversed.pem", &(pair.serialize_pem() + &certificate.pem()))), None),
        (json!(cert), Some(&*key)),
        (json!([cert, key]), None),
        (json!([cert, locked, "open sesame"]), None),
        (json!([both_locked, both_locked, "open sesame"]), None),
    ] {
        let entry = entry(&server.url()).set("ssl_verify", pki.bundle());
        Client::start(entry.set("client_cert", client_cert).set("client_key", client_key))
            .assert_undisturbed();
    }
}

#[test]
fn a_client_certificate_may_have_an_rsa_key() {
    let (pki, pair) = (Pki::new(), rsa_key());
    let certificate = params("client.test", false).signed_by(&pair, &pki.authority).unwrap();
    let (server, cert) = (pki.demanding_server(), pki.file("cert.pem", &certificate.pem()));
    for key in [pair.serialize_pem(), traditional_rsa_pem(), encrypted(&pair, "open sesame")] {
        let client_cert = json!([cert, pki.file("key.pem", &key), "open sesame"]);
        let entry = entry(&server.url()).set("ssl_verify", pki.bundle());
        Client::start(entry.set("client_cert", client_cert)).assert_undisturbed();
    }
}

#[test]
fn an_unusable_client_certificate_is_explained_at_once() {
    let pki = Pki::new();
    let (server, (certificate, pair)) = (pki.demanding_server(), pki.issue("client.test"));
    let (cert, locked) =
        (pki.file("cert.pem", &certificate.pem()), pki.file("locked.pem", &encrypted(&pair, "right")));
    let stranger = pki.file("stranger.pem", &KeyPair::generate().unwrap().serialize_pem());
    for (client_cert, why) in [
        (json!(cert), "no PEM private key"),
        (json!([stranger, stranger]), "no PEM certificate"),
        (json!([cert, stranger]), "does not fit"),
        (json!([cert, locked]), "[cert, key, passphrase]"),
        (json!([cert, locked, "mistaken"]), "passphrase is wrong"),
    ] {
        let client = Client::start(
            entry(&server.url()).set("ssl_verify", pki.bundle()).set("client_cert", client_cert),
        );
        assert!(!client.assert_refused_for_good(&[why]).contains("mistaken"));
    }
}

#[test]
fn a_server_that_wants_a_client_certificate_gets_no_request_without_one() {
    let pki = Pki::new();
    let server = pki.demanding_server();
    let client = Client::start(entry(&server.url()).set("ssl_verify", pki.bundle()));
    client.echo("hello").fails(ErrorKind::Unavailable, &["`client_cert`"]);
    assert_eq!(server.requests().len(), 0);
}
