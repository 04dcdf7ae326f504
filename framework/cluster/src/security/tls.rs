//! Mutual TLS 1.3 between holders of the same key.
//!
//! Each end derives the same Ed25519 certificate from the key, shows it, and trusts nothing else.
//! So there is nothing to issue or renew, and no host name to keep up to date.

use std::io;
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig, crypto, version};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Key, SecureStream};

const SERVER_NAME: &str = "pampero";

/// What precedes the seed in the PKCS #8 form of an Ed25519 key (RFC 8410).
const PKCS8_HEADER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

type SetUp<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(super) struct Identity {
    chain: Vec<CertificateDer<'static>>,
    private_key: PrivateKeyDer<'static>,
    pub(super) roots: Arc<RootCertStore>,
}

pub(super) fn identity(key: &Key) -> SetUp<Identity> {
    let private_key = PrivatePkcs8KeyDer::from([PKCS8_HEADER, &key.derive("tls")].concat());
    let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&private_key, &rcgen::PKCS_ED25519)?;
    let certificate =
        rcgen::CertificateParams::new([SERVER_NAME.to_owned()])?.self_signed(&pair)?;
    let mut roots = RootCertStore::empty();
    roots.add(certificate.der().clone())?;
    Ok(Identity {
        chain: vec![certificate.into()],
        private_key: private_key.into(),
        roots: Arc::new(roots),
    })
}

#[expect(deprecated, reason = "it has no post-quantum key exchange, but it builds in seconds")]
pub(super) fn provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

fn connector(key: &Key) -> SetUp<TlsConnector> {
    let Identity { chain, private_key, roots } = identity(key)?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&version::TLS13])?
        .with_root_certificates(roots)
        .with_client_auth_cert(chain, private_key)?;
    Ok(Arc::new(config).into())
}

fn acceptor(key: &Key) -> SetUp<TlsAcceptor> {
    let Identity { chain, private_key, roots } = identity(key)?;
    let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider()).build()?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&version::TLS13])?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, private_key)?;
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

pub(super) async fn connect(socket: TcpStream, key: &Key) -> io::Result<SecureStream> {
    let name = ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?;
    Ok(connector(key).map_err(io::Error::other)?.connect(name, socket).await?.into())
}

pub(super) async fn accept(socket: TcpStream, key: &Key) -> io::Result<SecureStream> {
    Ok(acceptor(key).map_err(io::Error::other)?.accept(socket).await?.into())
}

/// Whether a handshake failed because one end did not accept the other's certificate.
pub(super) fn is_distrust(error: &io::Error) -> bool {
    use rustls::AlertDescription::{BadCertificate, DecryptError, UnknownCA};
    use rustls::Error::{AlertReceived, InvalidCertificate, NoCertificatesPresented};
    matches!(
        error.get_ref().and_then(|inner| inner.downcast_ref()),
        Some(
            InvalidCertificate(_)
                | NoCertificatesPresented
                | AlertReceived(BadCertificate | DecryptError | UnknownCA)
        )
    )
}
