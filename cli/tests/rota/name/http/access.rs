//! Who gets in, and with how much.

use super::{Api, start};
use crate::name::tokens::Keys;
use crate::process::{finish, rota};

#[test]
fn a_token_has_its_rights_at_every_member_until_it_is_revoked() {
    let keys = Keys::new();
    keys.issue("app", "/kv/app --rights write");
    let token = std::fs::read_to_string(keys.path("app")).unwrap().trim().to_owned();
    let (group, apis) = start::<3>(&keys.server_flag());
    let holders = apis.each_ref().map(|it| it.with(&format!("X-Consul-Token: {token}")));
    for (api, holder) in apis.iter().zip(&holders) {
        for stranger in [api.clone(), api.with("X-Consul-Token: x")] {
            for line in ["GET kv/app/a", "PUT kv/app/a", "GET status/leader"] {
                assert_eq!(stranger.send(line, "").status, 403);
            }
        }
        holder.put("kv/app/a", "1");
        assert_eq!(
            api.with(&format!("Authorization: Bearer {token}")).get("kv/app/a?raw").body,
            "1"
        );
        for reply in [holder.send("PUT kv/other", ""), holder.get("kv/other")] {
            assert!(
                reply.status == 403 && reply.body.starts_with("Permission denied"),
                "{reply:?}"
            );
        }
    }
    let session = holders[0].put("session/create", "").json()["ID"].as_str().unwrap().to_owned();
    assert_eq!(holders[1].put(&format!("kv/app/a?acquire={session}"), "").body, "true");
    assert_ne!(
        group.command(&format!("show /.consul/sessions/{session} {}", keys.flag("app"))).0,
        0
    );

    let watches = holders.each_ref().map(|it| it.watch("kv/app/a?raw").1);
    let admin = keys.flag("admin");
    group.output(&format!("token revoke {} {admin}", keys.path("app").display()));

    assert_eq!(watches.map(|it| it.reply().status), [403; 3]);
    assert_eq!(holders.map(|it| it.send("PUT kv/app/a", "").status), [403; 3]);
    assert!((0..3).all(|index| !group.log(index).contains(&token)));
}

#[test]
fn a_web_page_can_neither_read_nor_write() {
    let (_group, [api]) = start("");
    api.put("kv/a", "<script>");
    let rebound = Api { headers: format!("Host: page.example:{}\r\n", api.address.port()), ..api };
    for page in
        [api.with("Origin: http://page.example"), api.with("Sec-Fetch-Site: cross-site"), rebound]
    {
        assert_eq!(
            ["GET kv/a", "PUT kv/a", "OPTIONS kv/a"].map(|it| page.send(it, "").status),
            [403; 3]
        );
    }
    let raw = api.get("kv/a?raw");
    assert_eq!([&raw.body, raw.header("X-Content-Type-Options")], ["<script>", "nosniff"]);
    assert!(raw.header("Content-Type").starts_with("text/plain"));
}

#[test]
fn what_is_too_large_is_refused_and_changes_nothing() {
    let (_group, [api]) = start("");
    let large = "v".repeat((512 << 10) + 1);
    assert_eq!(api.send("PUT kv/a", &large).status, 413);
    let head = "PUT /v1/kv/a HTTP/1.1\r\nConnection: close\r\n";
    let chunked = format!(
        "{head}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{large}\r\n0\r\n\r\n",
        large.len()
    );
    assert_eq!(api.begin_raw(&chunked).reply().status, 413);
    assert_eq!(
        api.begin_raw(&format!("{head}Content-Length: 99999999999\r\n\r\n")).reply().status,
        413
    );
    assert_eq!(api.with(&format!("X-Long: {}", &large[..70_000])).get("kv/a").status, 431);
    let cut_short = api.begin_raw(&format!("{head}Content-Length: 9\r\n\r\nhalf"));
    cut_short.0.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(!cut_short.is_held() || cut_short.reply().status == 400);
    assert_eq!(api.get("kv/a").status, 404);

    assert_eq!(api.with("X-Consul-Namespace: other").get("kv/a").status, 400);
}

#[test]
fn a_server_does_not_start_with_an_open_port_or_with_contexts_that_clash() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, words) in [
        ("--http 0.0.0.0:0", "--tls DIR and --token-key FILE"),
        ("--http 127.0.0.1:0 --http-keys /services/kv", "overlap"),
        ("--http-check-networks 10.0.0.0/33", "10.0.0.0/8"),
    ] {
        let (status, _, messages) =
            finish(rota(&format!("name serve --listen 127.0.0.1:0 {flags}")).current_dir(&folder));
        assert!(status == 2 && messages.contains(words), "{messages}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn past_the_limit_silent_connections_go_before_a_waiting_query() {
    let (_group, [api]) = start("--max-connections 4");
    let (_, waiting) = api.watch("kv/a?raw");
    let mut silent: Vec<_> = (0..12).map(|_| api.begin_raw("")).collect();
    api.put("kv/a", "1");
    assert_eq!(waiting.reply().body, "1");
    assert_eq!(std::io::Read::read(&mut silent[0].0, &mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn a_primary_that_cannot_check_tokens_takes_no_write_that_came_with_one() {
    let keys = Keys::new();
    keys.issue("reader", "/");
    let token = std::fs::read_to_string(keys.path("reader")).unwrap();
    let (mut group, _) = start::<3>("");
    let follower = (group.primary().await + 1) % 3;
    group.kill(follower);
    group.flags = format!("{} {}", group.flags, keys.server_flag());
    group.run(follower);
    let reply = Api::of(&mut group, follower)
        .with(&format!("X-Consul-Token: {}", token.trim()))
        .send("PUT kv/a", "");
    assert!(reply.body.contains("lacks the setting token-key"), "{reply:?}");
}
