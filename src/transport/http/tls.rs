//! `ssl_verify` and `client_cert`.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::config::{ClientCert, RemoteLaunch, Verification};
use crate::host::failure::Failure;

pub fn config(launch: &RemoteLaunch) -> Result<ClientConfig, Failure> {
    // Given to this client alone: a library must not install a provider for the whole process.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots = match &launch.verification {
        Verification::Off => Roots::Anything,
        Verification::DefaultRoots => Roots::System(OnceLock::new()),
        Verification::Bundle(path) => bundle(path, &provider)?,
    };
    let verifier = Verifier { roots, provider: provider.clone() };
    if launch.url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https")) {
        // Now, while we are off the actors' thread. Plain HTTP seldom needs them at all.
        verifier.system_roots();
    }
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| Failure::permanent(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &launch.client_cert {
        None => builder.with_no_client_auth(),
        Some(client) => builder
            .with_client_auth_cert(certificates("client_cert", &client.cert)?, private_key(client)?)
            .map_err(|error| {
                unusable("client_cert", &client.cert, format!("its key does not fit: {error}"))
            })?,
    };
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

fn unusable(key: &str, path: &Path, why: impl std::fmt::Display) -> Failure {
    Failure::permanent(format!("`{key}` {} cannot be used: {why}", path.display()))
        .with_hint(format!("mend `{key}` or its file"))
}

fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let pem = std::fs::read(path).map_err(|error| unusable(key, path, error))?;
    let all = CertificateDer::pem_slice_iter(&pem)
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|all| !all.is_empty());
    all.ok_or_else(|| unusable(key, path, "it holds no PEM certificate"))
}

fn private_key(ClientCert { cert, key, passphrase }: &ClientCert) -> Result<PrivateKeyDer<'static>, Failure> {
    let (name, path) = key.as_ref().map_or(("client_cert", cert), |key| ("client_key", key));
    let pem = std::fs::read_to_string(path).map_err(|error| unusable(name, path, error))?;
    if pem.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(unusable(name, path, "its key is encrypted in OpenSSL's traditional form")
            .with_hint("convert it with `openssl pkcs8 -topk8 -in OLD -out NEW`"));
    }
    let Some(block) = encrypted_block(&pem) else {
        return PrivateKeyDer::from_pem_slice(pem.as_bytes())
            .map_err(|_| unusable(name, path, "it holds no PEM private key"));
    };
    let passphrase = passphrase.as_ref().ok_or_else(|| {
        unusable(name, path, "its key is encrypted").with_hint("write `client_cert: [cert, key, passphrase]`")
    })?;
    let decrypt = || -> pkcs8::Result<_> {
        let (_, document) = pkcs8::SecretDocument::from_pem(block)?;
        pkcs8::EncryptedPrivateKeyInfoRef::try_from(document.as_bytes())?.decrypt(passphrase)
    };
    let key =
        decrypt().map_err(|_| unusable(name, path, "the passphrase is wrong, or the cipher is not AES"))?;
    Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
}

fn encrypted_block(pem: &str) -> Option<&str> {
    const END: &str = "-----END ENCRYPTED PRIVATE KEY-----";
    pem.get(pem.find("-----BEGIN ENCRYPTED PRIVATE KEY-----")?..pem.find(END)? + END.len())
}

fn bundle(path: &Path, provider: &Arc<CryptoProvider>) -> Result<Roots, Failure> {
    let (certificates, mut store) = (certificates("ssl_verify", path)?, RootCertStore::empty());
    store.add_parsable_certificates(certificates.clone());
    let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).build();
    Ok(Roots::Bundle(verifier.map_err(|error| unusable("ssl_verify", path, error))?, certificates))
}

#[derive(Debug)]
enum Roots {
    System(OnceLock<Result<rustls_platform_verifier::Verifier, Error>>),
    Bundle(Arc<WebPkiServerVerifier>, Vec<CertificateDer<'static>>),
    Anything,
}

#[derive(Debug)]
struct Verifier {
    roots: Roots,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    fn system_roots(&self) -> Option<&Result<rustls_platform_verifier::Verifier, Error>> {
        let Roots::System(system) = &self.roots else { return None };
        Some(system.get_or_init(|| rustls_platform_verifier::Verifier::new(self.provider.clone())))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(system) = self.system_roots() {
            return system.as_ref().map_err(Error::clone)?.verify_server_cert(leaf, chain, name, ocsp, now);
        }
        let Roots::Bundle(verifier, trusted) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        match verifier.verify_server_cert(leaf, chain, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which webpki refuses as a
            // server's own, after checking its dates. The user has named this very certificate.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if trusted.contains(leaf) => {
                verify_server_name(&leaf.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
