use pampero_core::prelude::*;
use pampero_core::testing::{SinkFixture, check_sink};
use pampero_sql::{Column, SqlSink};

use crate::fixtures::Store;

impl SinkFixture for Store {
    type Sink = SqlSink;

    fn fields(&self) -> Vec<String> {
        vec!["id".into(), "text".into()]
    }

    fn row(&self, record: u64) -> Vec<Value> {
        vec![record.cast_signed().into(), record.to_string().into()]
    }

    fn factory(&self) -> impl Fn(&mut Task) -> Result<SqlSink> + Send + Sync + 'static {
        let table = self.table("records").key("id", Column::Integer).value("text", Column::Text);
        move |task| table.open(task)
    }

    fn visible(&self) -> Result<Vec<u64>> {
        self.query("SELECT text FROM records").iter().map(|text| Ok(text.parse()?)).collect()
    }
}

#[test]
fn the_sink_conforms() {
    check_sink(|| Ok(Store::new())).unwrap();
}
