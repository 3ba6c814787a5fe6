//! Two ways to lock with etcd. Each client talks to the leader, which saves it a hop.

use crate::case::Failure;
use crate::etcd::{Client, messages};
use crate::handoffs::Race;
use crate::workers::{Role, Setup};

const LOCK_API: Role = ("etcd-lock-api", |_| contend(Strategy::LockApi));
const SPINNING: Role = ("etcd-spinning", |_| contend(Strategy::Spinning));
pub(crate) const ROLES: &[Role] = &[LOCK_API, SPINNING];

#[derive(Clone, Copy)]
enum Strategy {
    LockApi,
    /// Create the key if it is absent, and try again at once.
    Spinning,
}

#[tokio::main(flavor = "current_thread")]
async fn contend(strategy: Strategy) -> Result<(), Failure> {
    let (_, mut etcd) = Client::of_leader(&Setup::get("-")?.setting).await?;
    let lease = etcd.grant_lease(10).await?;
    let (mut race, mut is_racing) = (Race::start()?, true);
    while is_racing {
        let key = b"lock".to_vec();
        match strategy {
            Strategy::LockApi => {
                let held: Locked =
                    etcd.call("/v3lockpb.Lock/Lock", Lock { name: key, lease }).await?;
                is_racing = race.take_turn();
                etcd.call::<_, ()>("/v3lockpb.Lock/Unlock", Key { key: held.key }).await?;
            }
            Strategy::Spinning => {
                let compare = Compare { target: 1, key: key.clone(), create_revision: Some(0) };
                let put = Operation { put: Some(Put { key: key.clone(), lease }) };
                let create = Transaction { compare: Some(compare), success: Some(put) };
                if etcd.call::<_, Outcome>("/etcdserverpb.KV/Txn", create).await?.succeeded {
                    is_racing = race.take_turn();
                    etcd.call::<_, ()>("/etcdserverpb.KV/DeleteRange", Key { key }).await?;
                }
            }
        }
    }
    Ok(race.report()?)
}

messages! {
    Lock { name: Vec<u8> = [bytes, tag = 1], lease: i64 = [int64, tag = 2] }
    Locked { key: Vec<u8> = [bytes, tag = 2] }
    Key { key: Vec<u8> = [bytes, tag = 1] }
    Transaction {
        compare: Option<Compare> = [message, tag = 1],
        success: Option<Operation> = [message, tag = 2]
    }
    Compare {
        target: i32 = [int32, tag = 2],
        key: Vec<u8> = [bytes, tag = 3],
        create_revision: Option<i64> = [int64, optional, tag = 5]
    }
    Operation { put: Option<Put> = [message, tag = 2] }
    Put { key: Vec<u8> = [bytes, tag = 1], lease: i64 = [int64, tag = 3] }
    Outcome { succeeded: bool = [bool, tag = 2] }
}
