# A homeserver for tests: on loopback, with no federation and no key servers. scripts/test-real fills in PORT and FOLDER.
server_name: chela.test
listeners:
  - {port: PORT, bind_addresses: [127.0.0.1], type: http, resources: [{names: [client]}]}
database: {name: sqlite3, args: {database: FOLDER/synapse.db}}
media_store_path: FOLDER/media
signing_key_path: FOLDER/signing.key
macaroon_secret_key: for-tests-only
report_stats: false
trusted_key_servers: []
federation_domain_whitelist: []
enable_registration: true
enable_registration_without_verification: true
bcrypt_rounds: 4
# Tight enough that both sides meet a rate limit, and loose enough to be quick.
rc_message: {per_second: 4, burst_count: 6}
rc_registration: {per_second: 10, burst_count: 10}
rc_room_creation: {per_second: 10, burst_count: 10}
