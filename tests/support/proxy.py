"""A loopback proxy that takes every connection to one loopback server, and ends TLS itself with a throwaway CA."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "provider.invalid"


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, folder: Path, port_behind: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.port_behind = port_behind
        self.heads: list[str] = []  # of each connection's first request
        self.authority, self.tls = _certificates(folder)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        near, head = self.request, b""
        while not head.endswith(b"\r\n\r\n") and (byte := near.recv(1)):
            head += byte
        self.server.heads.append(head.decode())
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port_behind)) as far:
            if head.startswith(b"CONNECT"):
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                near = self.server.tls.wrap_socket(near, server_side=True)
            else:
                far.sendall(head)
            with near:
                while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if source is near else near).sendall(data)


def _certificates(folder: Path) -> tuple[Path, ssl.SSLContext]:
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now, pem = datetime.now(UTC), serialization.Encoding.PEM

    def signed(name: str, public: ec.EllipticCurvePublicKey, *extensions: x509.ExtensionType) -> bytes:
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("Throwaway", name))
        day = timedelta(days=1)
        builder = x509.CertificateBuilder(issuer, subject, public, x509.random_serial_number(), now - day, now + day)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(pem)

    signs_certificates = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    authority, server = folder / "authority.pem", folder / "server.pem"
    authority.write_bytes(
        signed("Throwaway", authority_key.public_key(), x509.BasicConstraints(True, None), signs_certificates)
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    server.write_bytes(private + signed(HOST, key.public_key(), x509.SubjectAlternativeName([x509.DNSName(HOST)])))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server)
    return authority, context
