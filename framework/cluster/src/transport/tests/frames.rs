//! Frames as bytes.

use pampero_core::distributed::{MAX_BODY_BYTES, MAX_HEAD_BYTES};
use tokio::io::duplex;

use super::super::framing::{FrameReader, FrameWriter, Loss, TRUSTED_BYTES};
use super::*;

const LIMIT: Duration = Duration::from_secs(5);

pub(super) fn lengths(head: usize, body: usize) -> Vec<u8> {
    [head, body].map(|length| (length as u32).to_le_bytes()).concat()
}

#[tokio::test]
async fn frames_arrive_whole_and_in_order_however_the_bytes_are_split() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (sink, source) = duplex(1 << rng.u32(..18));
        let mut bytes = |least: usize| {
            let most = 1 << rng.u32(1..14);
            let mut bytes = vec![0; rng.usize(least..most)];
            rng.fill(&mut bytes);
            bytes
        };
        let frames: Vec<_> = (0..20).map(|_| [bytes(1), bytes(0)]).collect();
        let write = async {
            let mut writer = FrameWriter::new(sink, PATIENCE);
            for some in frames.chunks(7) {
                let parts: Vec<_> = some.iter().map(|[head, body]| [&head[..], body]).collect();
                writer.write(&parts).await.unwrap();
                writer.keep_alive().await.unwrap();
            }
            drop(writer);
        };
        let read = async {
            let (mut reader, mut head) = (FrameReader::new(source, PATIENCE), Vec::new());
            let mut read = Vec::new();
            while let Ok(body) = reader.read(&mut head).await {
                read.push([head.clone(), body]);
            }
            read
        };
        assert!(tokio::join!(write, read).1 == frames, "seed {seed}");
    }
}

#[tokio::test]
async fn a_claimed_length_takes_memory_only_as_its_bytes_arrive() {
    for sent in [0, 10, 3 * TRUSTED_BYTES] {
        let (bytes, mut head) = ([lengths(MAX_HEAD_BYTES, 0), vec![1; sent]].concat(), Vec::new());
        let cut = FrameReader::new(&bytes[..], LIMIT).read(&mut head).await;
        assert!(matches!(cut, Err(Loss::Closed)));
        assert_eq!(head.len(), sent);
        assert!(head.capacity() <= TRUSTED_BYTES.max(2 * sent));
    }
}

#[tokio::test]
async fn an_oversized_frame_is_refused_by_its_length() {
    for (bytes, part) in
        [(lengths(MAX_HEAD_BYTES + 1, 0), "head"), (lengths(1, MAX_BODY_BYTES + 1), "body")]
    {
        let loss = FrameReader::new(&bytes[..], LIMIT).read(&mut Vec::new()).await.unwrap_err();
        assert!(loss.to_string().contains(&format!("frame's {part}, and the limit is")), "{loss}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_stops_reading_or_writing_is_given_up() {
    let (sink, source) = duplex(16);
    let mut writer = FrameWriter::new(sink, LIMIT);
    assert!(matches!(writer.write(&[[b"head", &[0; 99]]]).await, Err(Loss::Deaf(LIMIT))));
    let half_a_frame = FrameReader::new(source, LIMIT).read(&mut Vec::new()).await;
    assert!(matches!(half_a_frame, Err(Loss::Silent(LIMIT))));
}
