-- A finished and a paused run of a scripted model, as evogate 0.1.0 wrote them. Never edit this file.
PRAGMA journal_mode=WAL;
PRAGMA application_id=1163284295;
PRAGMA user_version=1;
BEGIN TRANSACTION;
CREATE TABLE call (
	run INTEGER NOT NULL, 
	seq INTEGER NOT NULL, 
	"key" VARCHAR NOT NULL, 
	request VARCHAR NOT NULL, 
	question VARCHAR, 
	model VARCHAR NOT NULL, 
	prompt VARCHAR NOT NULL, 
	parameters VARCHAR NOT NULL, 
	seed INTEGER NOT NULL, 
	reply VARCHAR NOT NULL, 
	thinking VARCHAR NOT NULL, 
	cut_off BOOLEAN NOT NULL, 
	prompt_tokens INTEGER NOT NULL, 
	reply_tokens INTEGER NOT NULL, 
	reused BOOLEAN NOT NULL, 
	seconds FLOAT NOT NULL, 
	PRIMARY KEY (run, seq, "key"), 
	FOREIGN KEY(run) REFERENCES run (id), 
	FOREIGN KEY(prompt) REFERENCES message (hash), 
	FOREIGN KEY(parameters) REFERENCES text (hash), 
	FOREIGN KEY(reply) REFERENCES text (hash), 
	FOREIGN KEY(thinking) REFERENCES text (hash)
);
INSERT INTO "call" VALUES(1,1,'1/t4/1/1','7c2739b67d85b2d5984d6e867a1c64b1','6c0a1f26f40aa6cf39a5980a593189fa','a57e6839a76549bf8fc668c8dded7c12','934b3437cc66fd04caade744389bce47','1fc086ed29c378918755deeb36a66e5d',817066477,'dc365e79d41cfae1c3c0d969319ae621','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,0.000882068000464642);
INSERT INTO "call" VALUES(1,1,'1/t7/1/1','38ba57c57402d42a733f095811519791','d69cc2414b4a08f5185ee6a7b4104360','a57e6839a76549bf8fc668c8dded7c12','b87dabef19341198b0b91efe6d65d7aa','1fc086ed29c378918755deeb36a66e5d',1364119333,'76a796208b71779c0331e79e8ac17df9','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,1.15220000225235708057e-05);
INSERT INTO "call" VALUES(1,2,'1/t11/1/1','ec24c47efcc6b443a9a0e3ff3dbd7621','d8e7197026cc5a7530427e96b7e528e3','a57e6839a76549bf8fc668c8dded7c12','7fb5444667033548eb59ba9bb3cca5f5','1fc086ed29c378918755deeb36a66e5d',1411118243,'76a796208b71779c0331e79e8ac17df9','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,1.13032399985968368127e-03);
INSERT INTO "call" VALUES(1,2,'1/t12/1/1','7362b587a3b63a5d22e756bd2b4c1879','1b494847a963f50eaca8d03f458294f1','a57e6839a76549bf8fc668c8dded7c12','6317dc0c1dced20851882f45979b5208','1fc086ed29c378918755deeb36a66e5d',733741397,'dc365e79d41cfae1c3c0d969319ae621','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,1.06679999589687213301e-05);
INSERT INTO "call" VALUES(1,2,'1/t2/1/1','6c640dd5aa8d6f7fbec067442e7090f4','d6a24b89173cafb1a7f098ae0fb0b3b3','a57e6839a76549bf8fc668c8dded7c12','948a66b9b057dcd58dfc0b8bb9eb7bb7','1fc086ed29c378918755deeb36a66e5d',756783887,'6bdb262b0201799aefb0ae4116c6fb88','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,7.13999997969949617981e-06);
INSERT INTO "call" VALUES(1,2,'1/t5/1/1','0392dda8c49d59679508c5d653d6b34b','1bca5bb28aebc0eaa56c0339427fcc47','a57e6839a76549bf8fc668c8dded7c12','39e4fd2408a7c65b1b5b4c91e93facd8','1fc086ed29c378918755deeb36a66e5d',688619303,'2daa8d4a05dfc643abb44c5d5966430c','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,5.9040003179688937962e-06);
INSERT INTO "call" VALUES(1,3,'1/0/1','1eeaa15618140599c13555c5bc730016',NULL,'a57e6839a76549bf8fc668c8dded7c12','680fde4032f802bd6c325c92b26a40ed','af8e8b8da37a4799229f74a4ec62b34b',237347307,'c34595e8224841c9e0f31bcc3cc27a33','e3b0c44298fc1c149afbf4c8996fb924',0,220,10,0,1.69287520002399105578e-02);
INSERT INTO "call" VALUES(1,3,'1/1/1','4e2c792f266da1af8444769c6c75dec7',NULL,'a57e6839a76549bf8fc668c8dded7c12','b55d8a9d6f461ac40668a29107dacae5','a22434c84164a3afdc861138cd3d531c',1471954836,'8a63bf1037536c14086f3340eb2e6976','e3b0c44298fc1c149afbf4c8996fb924',0,355,11,0,1.17029994726181030273e-05);
INSERT INTO "call" VALUES(1,4,'1/t4/1/1','6fdccaa0130d014cd52e124de3dc18a0','769eb090758ced903cb855c89d08c8af','a57e6839a76549bf8fc668c8dded7c12','44b28270e8501a125d9058ab3d0311eb','1fc086ed29c378918755deeb36a66e5d',817066477,'76a796208b71779c0331e79e8ac17df9','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,0.000984477999736555);
INSERT INTO "call" VALUES(1,4,'1/t7/1/1','d4031122cb3a3961fcb11530c32367c2','d4ef6b246a0381072f6196985a5abd4f','a57e6839a76549bf8fc668c8dded7c12','50b57658480145e2c3a3bb366b2c6075','1fc086ed29c378918755deeb36a66e5d',1364119333,'6bdb262b0201799aefb0ae4116c6fb88','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,8.50200012791901826858e-06);
INSERT INTO "call" VALUES(1,7,'1/t1/1/1','ecceb4b07ba5787bd8d1a5e4c2cc2cc1','924eaab4b744f5011c2536f64bd1d83c','a57e6839a76549bf8fc668c8dded7c12','50fa8e3964f0280ccfd9ff5d53172f57','1fc086ed29c378918755deeb36a66e5d',374160053,'2daa8d4a05dfc643abb44c5d5966430c','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,2.0089320005354238674e-03);
INSERT INTO "call" VALUES(1,7,'1/t3/1/1','ad601d10b1eeb5bdd9783fd70fa4e772','ed631bcea5d6946eb748b6d7d576b667','a57e6839a76549bf8fc668c8dded7c12','0010c4e644bc58f1d36b14ab699c8092','1fc086ed29c378918755deeb36a66e5d',402299351,'76a796208b71779c0331e79e8ac17df9','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,8.577999324188567698e-06);
INSERT INTO "call" VALUES(1,7,'1/t6/1/1','c385417bb7e1dccd554a14ffc8fffd83','49754efd341a189ce0dc12fabd44588b','a57e6839a76549bf8fc668c8dded7c12','d27bd6aabffb067fefaa5eb56e3c7653','1fc086ed29c378918755deeb36a66e5d',1174033586,'6bdb262b0201799aefb0ae4116c6fb88','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,3.74100000044563785195e-06);
INSERT INTO "call" VALUES(1,7,'1/t8/1/1','6a657f5ab9f0694e6bb25e988c7dca81','ab36afbc0ce17d511e9db303029103e1','a57e6839a76549bf8fc668c8dded7c12','d2e62198c511f1632842afaa8221fab8','1fc086ed29c378918755deeb36a66e5d',1454674271,'dc365e79d41cfae1c3c0d969319ae621','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,3.33100069838110357522e-06);
INSERT INTO "call" VALUES(1,7,'1/t9/1/1','62e7eed294362fc5919295a8b6d414f0','356905dd2f3390ef01c3587ec6113956','a57e6839a76549bf8fc668c8dded7c12','249b953376ce0ef4fa637e8b45cfa2b8','1fc086ed29c378918755deeb36a66e5d',1826918382,'2daa8d4a05dfc643abb44c5d5966430c','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,2.95700010610744357109e-06);
INSERT INTO "call" VALUES(1,7,'1/t10/1/1','9ea51d5247b8936bab287b145f56bc1a','ad3090c392fad024271787007c0db887','a57e6839a76549bf8fc668c8dded7c12','2ad99a104468e783b0cbd315dc64e9a1','1fc086ed29c378918755deeb36a66e5d',176983725,'6bdb262b0201799aefb0ae4116c6fb88','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,3.34199921780964359641e-06);
INSERT INTO "call" VALUES(1,7,'2/t1/1/1','1749f5f3d375a95822810cdb650704ca','fd9ab9e4ba5a43b4327c19516865b65f','a57e6839a76549bf8fc668c8dded7c12','f40770a1ca6b67f3ef711d3cd2e6f7cb','1fc086ed29c378918755deeb36a66e5d',374160053,'dc365e79d41cfae1c3c0d969319ae621','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,2.99289200029306812211e-03);
INSERT INTO "call" VALUES(1,7,'2/t3/1/1','69045f5b079f1ec294d7ec3da19d0811','93be910d5498081048be3d3add92d3e7','a57e6839a76549bf8fc668c8dded7c12','261f7264a2abb6765af258d5da8b50a7','1fc086ed29c378918755deeb36a66e5d',402299351,'6bdb262b0201799aefb0ae4116c6fb88','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,8.20700006443075835704e-06);
INSERT INTO "call" VALUES(1,7,'2/t6/1/1','f6bec6f65c5aaa87994d96173b7dc553','85c9155fef58dbb719d114fdf5f86928','a57e6839a76549bf8fc668c8dded7c12','480f59918a86095293e8721b41d81f79','1fc086ed29c378918755deeb36a66e5d',1174033586,'2daa8d4a05dfc643abb44c5d5966430c','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,3.27399993693688884377e-06);
INSERT INTO "call" VALUES(1,7,'2/t8/1/1','82e25a98510e5c2cd484a86ae38bc869','8c6565b579dd0757692964af706415a4','a57e6839a76549bf8fc668c8dded7c12','b7f979d55a51fa469dfffe2a41a374f2','1fc086ed29c378918755deeb36a66e5d',1454674271,'76a796208b71779c0331e79e8ac17df9','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,3.48499997926410287618e-06);
INSERT INTO "call" VALUES(1,7,'2/t9/1/1','16c2dcdda3852fc5130cae96d531eb50','68686a6d9d1c5c86846def6c6e862207','a57e6839a76549bf8fc668c8dded7c12','c5ec4d2b238a5f15b81a36dcb206b20c','1fc086ed29c378918755deeb36a66e5d',1826918382,'dc365e79d41cfae1c3c0d969319ae621','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,2.86700014839880168437e-06);
INSERT INTO "call" VALUES(1,7,'2/t10/1/1','2632c88d42e5b14a8d282d28156c98ab','12429c55e7bd0616eddeff08310f6bed','a57e6839a76549bf8fc668c8dded7c12','8027e71427615b9f8ac7a6b5e66b24da','1fc086ed29c378918755deeb36a66e5d',176983725,'2daa8d4a05dfc643abb44c5d5966430c','e3b0c44298fc1c149afbf4c8996fb924',0,139,2,0,6.96200004313141107559e-06);
INSERT INTO "call" VALUES(2,1,'1/t4/1/1','7c2739b67d85b2d5984d6e867a1c64b1','7403c9e39b9ba022cf104d3340a11b1b','270cdc7a9d744680b8d512fa654939ae','934b3437cc66fd04caade744389bce47','1fc086ed29c378918755deeb36a66e5d',817066477,'dc365e79d41cfae1c3c0d969319ae621','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,1.19498300045961514115e-03);
INSERT INTO "call" VALUES(2,1,'1/t7/1/1','38ba57c57402d42a733f095811519791','08865049c58c788a1d6eac4d1546dac7','270cdc7a9d744680b8d512fa654939ae','b87dabef19341198b0b91efe6d65d7aa','1fc086ed29c378918755deeb36a66e5d',1364119333,'76a796208b71779c0331e79e8ac17df9','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,8.17999989521922543644e-06);
INSERT INTO "call" VALUES(2,2,'1/t11/1/1','ec24c47efcc6b443a9a0e3ff3dbd7621','76375335fc81be03b0069f28ec54a55a','270cdc7a9d744680b8d512fa654939ae','7fb5444667033548eb59ba9bb3cca5f5','1fc086ed29c378918755deeb36a66e5d',1411118243,'76a796208b71779c0331e79e8ac17df9','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,0.000886404999619117);
INSERT INTO "call" VALUES(2,2,'1/t12/1/1','7362b587a3b63a5d22e756bd2b4c1879','16062cfea4d32177da6ff76ca77bfbce','270cdc7a9d744680b8d512fa654939ae','6317dc0c1dced20851882f45979b5208','1fc086ed29c378918755deeb36a66e5d',733741397,'dc365e79d41cfae1c3c0d969319ae621','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,8.45800059323664754629e-06);
INSERT INTO "call" VALUES(2,2,'1/t2/1/1','6c640dd5aa8d6f7fbec067442e7090f4','f08810233793c67f47351b5b17a6c0b3','270cdc7a9d744680b8d512fa654939ae','948a66b9b057dcd58dfc0b8bb9eb7bb7','1fc086ed29c378918755deeb36a66e5d',756783887,'6bdb262b0201799aefb0ae4116c6fb88','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,3.12599968310678377747e-06);
INSERT INTO "call" VALUES(2,2,'1/t5/1/1','0392dda8c49d59679508c5d653d6b34b','6b11198141d6d5f5bc6789b1f5a6bdf6','270cdc7a9d744680b8d512fa654939ae','39e4fd2408a7c65b1b5b4c91e93facd8','1fc086ed29c378918755deeb36a66e5d',688619303,'2daa8d4a05dfc643abb44c5d5966430c','e3b0c44298fc1c149afbf4c8996fb924',0,46,2,0,2.90899970423197373747e-06);
CREATE TABLE episode (
	run INTEGER NOT NULL, 
	seq INTEGER NOT NULL, 
	"key" VARCHAR NOT NULL, 
	request VARCHAR NOT NULL, 
	task VARCHAR NOT NULL, 
	context VARCHAR NOT NULL, 
	attempt INTEGER NOT NULL, 
	score FLOAT NOT NULL, 
	body VARCHAR NOT NULL, 
	PRIMARY KEY (run, seq, "key"), 
	FOREIGN KEY(run) REFERENCES run (id), 
	FOREIGN KEY(context) REFERENCES text (hash), 
	FOREIGN KEY(body) REFERENCES text (hash)
);
INSERT INTO "episode" VALUES(1,1,'1/t4','56d85ee16df918267d79cb173c5b7282','t4','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'961a326dc779d64ae9b48836a53c3a96');
INSERT INTO "episode" VALUES(1,1,'1/t7','1e29034ad179287e53eb876155913091','t7','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'bdfb59f32198b705bf7efb1409be1439');
INSERT INTO "episode" VALUES(1,2,'1/t11','740597ac5d9926e3074d75b0cbde89ae','t11','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'1b8b143b4a2a983d8368e24c9248fa6d');
INSERT INTO "episode" VALUES(1,2,'1/t12','d7bb194cac8d2f95fbda96a5b051a451','t12','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'242e44404974c220dd50e04b3175f372');
INSERT INTO "episode" VALUES(1,2,'1/t2','3e5e26f0e134cd0e416e71b45dc29705','t2','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'ed301541881abb3c4b4e1ead2f06a8e4');
INSERT INTO "episode" VALUES(1,2,'1/t5','cdc71c718dfeee838017069c30684e8e','t5','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'f18e11b63472b370e60b60180bfd9e92');
INSERT INTO "episode" VALUES(1,4,'1/t4','d72283fa782f783063bb2a9bc5ea6105','t4','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'d1b7dc73e3f189c6258e96e34f367f12');
INSERT INTO "episode" VALUES(1,4,'1/t7','e19d49f32f908ada6f3af8dc2a82b59d','t7','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'0f6576288085a1548b6c818b7ec3ba96');
INSERT INTO "episode" VALUES(1,7,'1/t1','522bc122133fe0164c69fec0372cca3b','t1','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'623f0742a38335182049d3208f9523af');
INSERT INTO "episode" VALUES(1,7,'1/t3','32715adcc1280dc0ea5f0ddaee9bbf07','t3','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'c0bbafe31c3819d5ad67236754d7c5cb');
INSERT INTO "episode" VALUES(1,7,'1/t6','2b74ea29b141db25bb0d19254131cbfc','t6','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'4304bfef00548cf83242e38598a12e9c');
INSERT INTO "episode" VALUES(1,7,'1/t8','de798599c47c8623cad1171000294288','t8','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'ba508f0767d567627c24f0ce9d1851b5');
INSERT INTO "episode" VALUES(1,7,'1/t9','a640505304169d856d54d357ab799a3a','t9','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'15fd5ab70bb80fa947cb030dc8fddd0f');
INSERT INTO "episode" VALUES(1,7,'1/t10','fbb85d603adb160ff4f21063c67c1900','t10','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'64e4ef462a8c3232b119ca2104b384c5');
INSERT INTO "episode" VALUES(1,7,'2/t1','5312919169f286aaefa2cd8fb60bcad9','t1','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'cc8405f9e5de5d6b0d7929488c026693');
INSERT INTO "episode" VALUES(1,7,'2/t3','164adec1a83393214382f9de05406045','t3','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'c95c0aa45094f0b2e02374f274629932');
INSERT INTO "episode" VALUES(1,7,'2/t6','1dc397d648b9869c263268280d26d950','t6','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'379281743d66199547dd0642baa26f45');
INSERT INTO "episode" VALUES(1,7,'2/t8','370bda8653b99747884d8c14a5fff1f8','t8','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'b4defddc2a23e7d2194ba62af68cbe23');
INSERT INTO "episode" VALUES(1,7,'2/t9','cacdbaf7d3c5e28cf8d1a97055d4b1ed','t9','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'917a03f77be3efd1adf6ec0e6240f7b8');
INSERT INTO "episode" VALUES(1,7,'2/t10','22614e94c414b476f556077abfb8baad','t10','4a9867eb55a6d04d910897f12dce63c6',1,1.0,'d979bb1704bd801937bfbbfc94d5a6dd');
INSERT INTO "episode" VALUES(2,1,'1/t4','56d85ee16df918267d79cb173c5b7282','t4','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'961a326dc779d64ae9b48836a53c3a96');
INSERT INTO "episode" VALUES(2,1,'1/t7','1e29034ad179287e53eb876155913091','t7','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'bdfb59f32198b705bf7efb1409be1439');
INSERT INTO "episode" VALUES(2,2,'1/t11','740597ac5d9926e3074d75b0cbde89ae','t11','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'1b8b143b4a2a983d8368e24c9248fa6d');
INSERT INTO "episode" VALUES(2,2,'1/t12','d7bb194cac8d2f95fbda96a5b051a451','t12','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'242e44404974c220dd50e04b3175f372');
INSERT INTO "episode" VALUES(2,2,'1/t2','3e5e26f0e134cd0e416e71b45dc29705','t2','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'ed301541881abb3c4b4e1ead2f06a8e4');
INSERT INTO "episode" VALUES(2,2,'1/t5','cdc71c718dfeee838017069c30684e8e','t5','c5098bcb4e2d4143b3e8e3935c60cbeb',1,0.0,'f18e11b63472b370e60b60180bfd9e92');
CREATE TABLE event (
	id INTEGER NOT NULL, 
	run INTEGER NOT NULL, 
	kind VARCHAR NOT NULL, 
	detail VARCHAR NOT NULL, 
	at VARCHAR NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run) REFERENCES run (id)
);
INSERT INTO "event" VALUES(1,2,'paused','Run r2 paused, after several tries: the model py:model.py:model raised OSError: down.','2026-12-31T07:58:39+00:00');
CREATE TABLE message (
	hash VARCHAR NOT NULL, 
	previous VARCHAR, 
	role VARCHAR NOT NULL, 
	content VARCHAR NOT NULL, 
	PRIMARY KEY (hash), 
	FOREIGN KEY(previous) REFERENCES message (hash), 
	FOREIGN KEY(content) REFERENCES text (hash)
)
 WITHOUT ROWID

;
INSERT INTO "message" VALUES('0010c4e644bc58f1d36b14ab699c8092','df79f3a457593c4995cdf312fa12a22d','user','449f563e39ede141d37e44036ca6e5c8');
INSERT INTO "message" VALUES('1002a64e8286c7f812d3626099b1e959','feb498a804cd6b95f44974562ecaaf08','assistant','11a320d3f248034bbc6aed795fb645d8');
INSERT INTO "message" VALUES('16f0ac42d066a619a6f5c10cc6413ef8','b792d9ad21dcf689bc971e989c329037','user','4cdc73e6475a3d61153205ca8838f279');
INSERT INTO "message" VALUES('20f875a6be82bd2b6ed113808c3ae1d5','7410f19c76f77ec3138985ea86db44ba','user','a8b51a7c78fcc17df879e357ca56b3d1');
INSERT INTO "message" VALUES('249b953376ce0ef4fa637e8b45cfa2b8','df79f3a457593c4995cdf312fa12a22d','user','b41eb8d3fc46434a81781bbdbbd37c42');
INSERT INTO "message" VALUES('261f7264a2abb6765af258d5da8b50a7','5b83ea9f18a81621f9452f3963647d7c','user','449f563e39ede141d37e44036ca6e5c8');
INSERT INTO "message" VALUES('2ad99a104468e783b0cbd315dc64e9a1','df79f3a457593c4995cdf312fa12a22d','user','b3c583d972fa1d54a68f1a2f9ed92a31');
INSERT INTO "message" VALUES('39e4fd2408a7c65b1b5b4c91e93facd8','df79f3a457593c4995cdf312fa12a22d','user','3565328a0ea1bf6163f36719337ef212');
INSERT INTO "message" VALUES('44b28270e8501a125d9058ab3d0311eb','5b83ea9f18a81621f9452f3963647d7c','user','4c6de15e089f1cf01c11acc04ac0fa8a');
INSERT INTO "message" VALUES('480f59918a86095293e8721b41d81f79','5b83ea9f18a81621f9452f3963647d7c','user','c1131215efcbd74f92aa426a8dab6d6e');
INSERT INTO "message" VALUES('50b57658480145e2c3a3bb366b2c6075','5b83ea9f18a81621f9452f3963647d7c','user','e16061356f6f7bd292af05a65ac22def');
INSERT INTO "message" VALUES('50fa8e3964f0280ccfd9ff5d53172f57','df79f3a457593c4995cdf312fa12a22d','user','fd89318577bba6aff7089364dd80ea58');
INSERT INTO "message" VALUES('5ab6e9760913a613fb19c3d122ae28eb','ca41a0a1bf94735e2710bd3a93006103','user','2c28bed950c1028c2d0075d608d3e2c0');
INSERT INTO "message" VALUES('5b83ea9f18a81621f9452f3963647d7c','e22541398acfdb60758d44f80f8e973c','assistant','2daa8d4a05dfc643abb44c5d5966430c');
INSERT INTO "message" VALUES('62326986171b116b5320c7b638a59d68','bab50b17476075fdcc57d8182e58e996','assistant','76a796208b71779c0331e79e8ac17df9');
INSERT INTO "message" VALUES('6317dc0c1dced20851882f45979b5208','df79f3a457593c4995cdf312fa12a22d','user','b18523c445b3b52cd77490aa022bf3a6');
INSERT INTO "message" VALUES('647ba53b056549301cfc2b062b7ba3c0','62326986171b116b5320c7b638a59d68','user','3565328a0ea1bf6163f36719337ef212');
INSERT INTO "message" VALUES('680fde4032f802bd6c325c92b26a40ed','1002a64e8286c7f812d3626099b1e959','user','504f62b6d8edd46505ae22c19306275e');
INSERT INTO "message" VALUES('7410f19c76f77ec3138985ea86db44ba','5ab6e9760913a613fb19c3d122ae28eb','assistant','dd523505745fd06951daf2b44dad5fe0');
INSERT INTO "message" VALUES('7f31770d0740226d2283415dbbb51ee3','647ba53b056549301cfc2b062b7ba3c0','assistant','dc365e79d41cfae1c3c0d969319ae621');
INSERT INTO "message" VALUES('7fb5444667033548eb59ba9bb3cca5f5','df79f3a457593c4995cdf312fa12a22d','user','4cdc73e6475a3d61153205ca8838f279');
INSERT INTO "message" VALUES('8027e71427615b9f8ac7a6b5e66b24da','5b83ea9f18a81621f9452f3963647d7c','user','b3c583d972fa1d54a68f1a2f9ed92a31');
INSERT INTO "message" VALUES('8398d89e577c1eac26882c3d97f287b3','16f0ac42d066a619a6f5c10cc6413ef8','assistant','6bdb262b0201799aefb0ae4116c6fb88');
INSERT INTO "message" VALUES('934b3437cc66fd04caade744389bce47','df79f3a457593c4995cdf312fa12a22d','user','4c6de15e089f1cf01c11acc04ac0fa8a');
INSERT INTO "message" VALUES('948a66b9b057dcd58dfc0b8bb9eb7bb7','df79f3a457593c4995cdf312fa12a22d','user','b6f109066a859b89696593a8e8dd021f');
INSERT INTO "message" VALUES('a46e3c1fd7813f9305be336e574ec81e','e529baa886b776d96f414fb92ff256be','assistant','29f2515033865ef7048bb083867055ba');
INSERT INTO "message" VALUES('b55d8a9d6f461ac40668a29107dacae5','c2c22f1ed28fe9bf3f3f5b8a787030f4','user','0a3e61d01f09fdb94447a2064b1862e0');
INSERT INTO "message" VALUES('b792d9ad21dcf689bc971e989c329037',NULL,'system','4f425c31476bb78f990edb2b1a75f3c6');
INSERT INTO "message" VALUES('b7f979d55a51fa469dfffe2a41a374f2','5b83ea9f18a81621f9452f3963647d7c','user','a4d600c8fa732f96d8cf0c5efa873743');
INSERT INTO "message" VALUES('b87dabef19341198b0b91efe6d65d7aa','df79f3a457593c4995cdf312fa12a22d','user','e16061356f6f7bd292af05a65ac22def');
INSERT INTO "message" VALUES('bab50b17476075fdcc57d8182e58e996','8398d89e577c1eac26882c3d97f287b3','user','b18523c445b3b52cd77490aa022bf3a6');
INSERT INTO "message" VALUES('c2c22f1ed28fe9bf3f3f5b8a787030f4','20f875a6be82bd2b6ed113808c3ae1d5','assistant','eebaecf6108f4cac1109d022e80837fc');
INSERT INTO "message" VALUES('c5ec4d2b238a5f15b81a36dcb206b20c','5b83ea9f18a81621f9452f3963647d7c','user','b41eb8d3fc46434a81781bbdbbd37c42');
INSERT INTO "message" VALUES('ca41a0a1bf94735e2710bd3a93006103',NULL,'system','358dda279b11cda7523d6b6b5ed2caff');
INSERT INTO "message" VALUES('d27bd6aabffb067fefaa5eb56e3c7653','df79f3a457593c4995cdf312fa12a22d','user','c1131215efcbd74f92aa426a8dab6d6e');
INSERT INTO "message" VALUES('d2e62198c511f1632842afaa8221fab8','df79f3a457593c4995cdf312fa12a22d','user','a4d600c8fa732f96d8cf0c5efa873743');
INSERT INTO "message" VALUES('df79f3a457593c4995cdf312fa12a22d',NULL,'system','9e15132c764e77e295edd5f06945f4f1');
INSERT INTO "message" VALUES('e15980e361518aae96e9a0a3f70258d7',NULL,'system','c438188fd8f1c871a9f1035ad51096cd');
INSERT INTO "message" VALUES('e22541398acfdb60758d44f80f8e973c','7f31770d0740226d2283415dbbb51ee3','user','b6f109066a859b89696593a8e8dd021f');
INSERT INTO "message" VALUES('e529baa886b776d96f414fb92ff256be','e15980e361518aae96e9a0a3f70258d7','user','b6450681c4cd802473efdd09ba4b4b6f');
INSERT INTO "message" VALUES('f40770a1ca6b67f3ef711d3cd2e6f7cb','5b83ea9f18a81621f9452f3963647d7c','user','fd89318577bba6aff7089364dd80ea58');
INSERT INTO "message" VALUES('feb498a804cd6b95f44974562ecaaf08','a46e3c1fd7813f9305be336e574ec81e','user','c2c7e693f6e7d0b303ff59a63af54dc3');
CREATE TABLE run (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	created VARCHAR NOT NULL, 
	config VARCHAR NOT NULL, 
	genesis VARCHAR NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name), 
	FOREIGN KEY(config) REFERENCES text (hash)
);
INSERT INTO "run" VALUES(1,'r1','2026-12-31T07:58:36+00:00','ba45bf4335ecb3dd495035fc5ed9d546','c8aa63566a408b3ff1c24ffc4d0a64c3');
INSERT INTO "run" VALUES(2,'r2','2026-12-31T07:58:36+00:00','d9881b96ef613701a5407d3c48f20720','0eaf9711fc3fc181eaba92eaadb25df7');
CREATE TABLE task (
	run INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	split VARCHAR NOT NULL, 
	identity VARCHAR NOT NULL, 
	body VARCHAR NOT NULL, 
	PRIMARY KEY (run, position), 
	FOREIGN KEY(run) REFERENCES run (id), 
	FOREIGN KEY(body) REFERENCES text (hash)
)
 WITHOUT ROWID

;
INSERT INTO "task" VALUES(1,0,'t12','evolve','74e424925e1aacdaa2b7514a1f30eaaf','68e19112f7c04027b1254a5cff3f0fc6');
INSERT INTO "task" VALUES(1,1,'t5','evolve','5d92784cb92ae3101dc6c2d45a22fc57','52fda16c063ba8d63602e0feff8144f7');
INSERT INTO "task" VALUES(1,2,'t11','evolve','0611cf9aec6bf2dd5bb3015f6b2a7eed','a2b0658a447b068d1a5dfd2ef16c38e4');
INSERT INTO "task" VALUES(1,3,'t2','evolve','95d36265b5770c1b8d467b827bbd260e','c45100f7edec5e885ce043fbe13dfc85');
INSERT INTO "task" VALUES(1,4,'t7','validate','47b9836f1e974d3596c370e3f6ed5894','3a485252dbf0d0a487265b0699513c3c');
INSERT INTO "task" VALUES(1,5,'t4','validate','626bbfe78ecf00dee41ee1a52bed1a94','5b36c06c0734a3c42c734d5b1386993b');
INSERT INTO "task" VALUES(1,6,'t6','test','a712199191febc8a3d5ba5b46301b35c','c184a2ae9f93c9aa25bf897d548ffb08');
INSERT INTO "task" VALUES(1,7,'t1','test','b26d7815b7f4b78ca1d52305018a62a2','cf1ca9f12c82a211ff517e95dc6dedf9');
INSERT INTO "task" VALUES(1,8,'t8','test','cab1bc1b8b1250e5293c826f8445e0d8','381b05699c160278657e0747821c128c');
INSERT INTO "task" VALUES(1,9,'t10','test','bd14aab9ee101c39bfba03ca46e90047','0e720e013ddd9dc52d8b0ffca9e73914');
INSERT INTO "task" VALUES(1,10,'t3','test','5bd9a40c5e3dab7d05467bbfdf0713b5','32b2b5a6da9c8722262008f84977e321');
INSERT INTO "task" VALUES(1,11,'t9','test','6ab7ed1782fc95081117bb5565498610','9f7112d6b8f1ac77296c1735fbaa9d84');
INSERT INTO "task" VALUES(2,0,'t12','evolve','74e424925e1aacdaa2b7514a1f30eaaf','68e19112f7c04027b1254a5cff3f0fc6');
INSERT INTO "task" VALUES(2,1,'t5','evolve','5d92784cb92ae3101dc6c2d45a22fc57','52fda16c063ba8d63602e0feff8144f7');
INSERT INTO "task" VALUES(2,2,'t11','evolve','0611cf9aec6bf2dd5bb3015f6b2a7eed','a2b0658a447b068d1a5dfd2ef16c38e4');
INSERT INTO "task" VALUES(2,3,'t2','evolve','95d36265b5770c1b8d467b827bbd260e','c45100f7edec5e885ce043fbe13dfc85');
INSERT INTO "task" VALUES(2,4,'t7','validate','47b9836f1e974d3596c370e3f6ed5894','3a485252dbf0d0a487265b0699513c3c');
INSERT INTO "task" VALUES(2,5,'t4','validate','626bbfe78ecf00dee41ee1a52bed1a94','5b36c06c0734a3c42c734d5b1386993b');
INSERT INTO "task" VALUES(2,6,'t6','test','a712199191febc8a3d5ba5b46301b35c','c184a2ae9f93c9aa25bf897d548ffb08');
INSERT INTO "task" VALUES(2,7,'t1','test','b26d7815b7f4b78ca1d52305018a62a2','cf1ca9f12c82a211ff517e95dc6dedf9');
INSERT INTO "task" VALUES(2,8,'t8','test','cab1bc1b8b1250e5293c826f8445e0d8','381b05699c160278657e0747821c128c');
INSERT INTO "task" VALUES(2,9,'t10','test','bd14aab9ee101c39bfba03ca46e90047','0e720e013ddd9dc52d8b0ffca9e73914');
INSERT INTO "task" VALUES(2,10,'t3','test','5bd9a40c5e3dab7d05467bbfdf0713b5','32b2b5a6da9c8722262008f84977e321');
INSERT INTO "task" VALUES(2,11,'t9','test','6ab7ed1782fc95081117bb5565498610','9f7112d6b8f1ac77296c1735fbaa9d84');
CREATE TABLE text (
	hash VARCHAR NOT NULL, 
	body VARCHAR NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "text" VALUES('ba45bf4335ecb3dd495035fc5ed9d546','{"version":"0.1.0","method":"rsea","settings":{"generations":1,"layers":["strategy","skills","playbook"],"select_on":"validate","rewrite":"small","rollout":50,"lessons":1,"episodes":3,"cases":3,"cases_as":"turns","context_tokens":1000,"temperature":0.3},"gate":"confirm","seed":0,"split_seed":0,"tasks":"the task list","environment":{"scorer":"label","choices":["east","north","south","west"],"reply_tokens":21},"actor":{"instruction":"Answer the user''s input.","temperature":0.0,"reply_tokens":null},"model":"py:model.py:model","writer":null,"model_options":{"window":null,"threads":null,"kv_mb":1024,"gpu_layers":-1,"timeout":300.0},"budget":{"calls":null,"tokens":null,"seconds":null},"reuse":true,"fingerprints":{"model":"a57e6839a76549bf8fc668c8dded7c12","scorer":"label","prompts":"5df9192544a211a2c7691b1c0d5278b7"}}');
INSERT INTO "text" VALUES('68e19112f7c04027b1254a5cff3f0fc6','{"id":"t12","input":"parcel <11> is number 11","answer":"west","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('52fda16c063ba8d63602e0feff8144f7','{"id":"t5","input":"parcel <4> is number 4","answer":"north","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('a2b0658a447b068d1a5dfd2ef16c38e4','{"id":"t11","input":"parcel <10> is number 10","answer":"east","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('c45100f7edec5e885ce043fbe13dfc85','{"id":"t2","input":"parcel <1> is number 1","answer":"south","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('3a485252dbf0d0a487265b0699513c3c','{"id":"t7","input":"parcel <6> is number 6","answer":"east","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('5b36c06c0734a3c42c734d5b1386993b','{"id":"t4","input":"parcel <3> is number 3","answer":"west","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('c184a2ae9f93c9aa25bf897d548ffb08','{"id":"t6","input":"parcel <5> is number 5","answer":"south","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('cf1ca9f12c82a211ff517e95dc6dedf9','{"id":"t1","input":"parcel <0> is number 0","answer":"north","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('381b05699c160278657e0747821c128c','{"id":"t8","input":"parcel <7> is number 7","answer":"west","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('0e720e013ddd9dc52d8b0ffca9e73914','{"id":"t10","input":"parcel <9> is number 9","answer":"south","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('32b2b5a6da9c8722262008f84977e321','{"id":"t3","input":"parcel <2> is number 2","answer":"east","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('9f7112d6b8f1ac77296c1735fbaa9d84','{"id":"t9","input":"parcel <8> is number 8","answer":"north","group":"","type":"","split":null}');
INSERT INTO "text" VALUES('9e15132c764e77e295edd5f06945f4f1','Answer the user''s input.
Reply with exactly one of these labels: east, north, south, west');
INSERT INTO "text" VALUES('4c6de15e089f1cf01c11acc04ac0fa8a','parcel <3> is number 3');
INSERT INTO "text" VALUES('e16061356f6f7bd292af05a65ac22def','parcel <6> is number 6');
INSERT INTO "text" VALUES('1fc086ed29c378918755deeb36a66e5d','{"purpose":"act","choices":["east","north","south","west"],"schema":null,"max_tokens":21,"temperature":0.0}');
INSERT INTO "text" VALUES('dc365e79d41cfae1c3c0d969319ae621','north');
INSERT INTO "text" VALUES('e3b0c44298fc1c149afbf4c8996fb924','');
INSERT INTO "text" VALUES('76a796208b71779c0331e79e8ac17df9','west');
INSERT INTO "text" VALUES('c5098bcb4e2d4143b3e8e3935c60cbeb','{"kind":"empty","value":{}}');
INSERT INTO "text" VALUES('961a326dc779d64ae9b48836a53c3a96','{"task":"t4","type":"","steps":[{"observation":"parcel <3> is number 3","action":"north"}],"score":0.0,"feedback":"","expected":"west","notes":null}');
INSERT INTO "text" VALUES('bdfb59f32198b705bf7efb1409be1439','{"task":"t7","type":"","steps":[{"observation":"parcel <6> is number 6","action":"west"}],"score":0.0,"feedback":"","expected":"east","notes":null}');
INSERT INTO "text" VALUES('cf0410edef9e51a9adffe715df492def','{"context":"3e4001088b0ce595","split":"validate","scores":{"t7":0.0,"t4":0.0}}');
INSERT INTO "text" VALUES('d4b880a691bf8bcbe4664cf549580cf8','{"candidate":null,"working":{"context":null,"scores":{"t7":0.0,"t4":0.0}},"best":{"context":null,"scores":{"t7":0.0,"t4":0.0}},"generation":0,"rollout":null,"tried":[],"validated":0,"discarded":{}}');
INSERT INTO "text" VALUES('4cdc73e6475a3d61153205ca8838f279','parcel <10> is number 10');
INSERT INTO "text" VALUES('b18523c445b3b52cd77490aa022bf3a6','parcel <11> is number 11');
INSERT INTO "text" VALUES('b6f109066a859b89696593a8e8dd021f','parcel <1> is number 1');
INSERT INTO "text" VALUES('3565328a0ea1bf6163f36719337ef212','parcel <4> is number 4');
INSERT INTO "text" VALUES('6bdb262b0201799aefb0ae4116c6fb88','east');
INSERT INTO "text" VALUES('2daa8d4a05dfc643abb44c5d5966430c','south');
INSERT INTO "text" VALUES('1b8b143b4a2a983d8368e24c9248fa6d','{"task":"t11","type":"","steps":[{"observation":"parcel <10> is number 10","action":"west"}],"score":0.0,"feedback":"","expected":"east","notes":null}');
INSERT INTO "text" VALUES('242e44404974c220dd50e04b3175f372','{"task":"t12","type":"","steps":[{"observation":"parcel <11> is number 11","action":"north"}],"score":0.0,"feedback":"","expected":"west","notes":null}');
INSERT INTO "text" VALUES('ed301541881abb3c4b4e1ead2f06a8e4','{"task":"t2","type":"","steps":[{"observation":"parcel <1> is number 1","action":"east"}],"score":0.0,"feedback":"","expected":"south","notes":null}');
INSERT INTO "text" VALUES('f18e11b63472b370e60b60180bfd9e92','{"task":"t5","type":"","steps":[{"observation":"parcel <4> is number 4","action":"south"}],"score":0.0,"feedback":"","expected":"north","notes":null}');
INSERT INTO "text" VALUES('97a6dd37293f16e3847c0100bc7c2a88','{"context":"3e4001088b0ce595","split":"evolve","scores":{"t12":0.0,"t5":0.0,"t11":0.0,"t2":0.0}}');
INSERT INTO "text" VALUES('2db91175b4d7a095c485d6c3b3ccd001','{"candidate":null,"working":{"context":null,"scores":{"t7":0.0,"t4":0.0}},"best":{"context":null,"scores":{"t7":0.0,"t4":0.0}},"generation":0,"rollout":{"seq":2,"keys":["1/t12","1/t5","1/t11","1/t2"],"scores":{"t12":0.0,"t5":0.0,"t11":0.0,"t2":0.0}},"tried":[],"validated":0,"discarded":{}}');
INSERT INTO "text" VALUES('c438188fd8f1c871a9f1035ad51096cd','You write rules for sorting inputs. Say in one short, general clause when a label applies. Leave out the details of any one input. Reply in JSON.');
INSERT INTO "text" VALUES('b6450681c4cd802473efdd09ba4b4b6f','Label: watering
Inputs:
- how often does a fern need a drink
- the soil in my basil pot is bone dry
- can I overwater a cactus?');
INSERT INTO "text" VALUES('29f2515033865ef7048bb083867055ba','{"when": "the input asks how much or how often to water a plant"}');
INSERT INTO "text" VALUES('c2c7e693f6e7d0b303ff59a63af54dc3','Label: B2
Inputs:
- The violins came in a bar late.
- Someone kept playing flat in the slow movement.
- They rushed the finale and lost each other.');
INSERT INTO "text" VALUES('11a320d3f248034bbc6aed795fb645d8','{"when": "the input criticises a musical performance"}');
INSERT INTO "text" VALUES('504f62b6d8edd46505ae22c19306275e','Label: north
Inputs:
- parcel <4> is number 4');
INSERT INTO "text" VALUES('358dda279b11cda7523d6b6b5ed2caff','You coach an assistant. From its attempts, write its strategy: one or two short commands that hold for every input. Name no single input or answer. Reply in JSON.');
INSERT INTO "text" VALUES('2c28bed950c1028c2d0075d608d3e2c0','Its job: Sort gardening questions.

Input: my roses have black spots on the leaves
Reply: flowers
That was wrong. The right answer: diseases

Input: when do I cut back lavender
Reply: pruning
That was right.');
INSERT INTO "text" VALUES('dd523505745fd06951daf2b44dad5fe0','{"strategy": "Work out what the gardener needs help with. Go by that need, not by which plant is named."}');
INSERT INTO "text" VALUES('a8b51a7c78fcc17df879e357ca56b3d1','Its job: Name the instrument.

Input: It has 88 keys.
Reply: That sounds like a piano to me!
That was wrong. The right answer: piano');
INSERT INTO "text" VALUES('eebaecf6108f4cac1109d022e80837fc','{"strategy": "Look for clues to how the instrument is played. Reply with its name and nothing else."}');
INSERT INTO "text" VALUES('0a3e61d01f09fdb94447a2064b1862e0','Its job: Answer the user''s input.

Input: parcel <4> is number 4
Reply: south
That was wrong. The right answer: north

Input: parcel <1> is number 1
Reply: east
That was wrong. The right answer: south

Input: parcel <11> is number 11
Reply: north
That was wrong. The right answer: west');
INSERT INTO "text" VALUES('af8e8b8da37a4799229f74a4ec62b34b','{"purpose":"rewrite","choices":null,"schema":{"type":"object","properties":{"when":{"type":"string"}},"required":["when"],"additionalProperties":false},"max_tokens":64,"temperature":0.3}');
INSERT INTO "text" VALUES('c34595e8224841c9e0f31bcc3cc27a33','{"when": "LESSON 237347307"}');
INSERT INTO "text" VALUES('a22434c84164a3afdc861138cd3d531c','{"purpose":"rewrite","choices":null,"schema":{"type":"object","properties":{"strategy":{"type":"string"}},"required":["strategy"],"additionalProperties":false},"max_tokens":64,"temperature":0.3}');
INSERT INTO "text" VALUES('8a63bf1037536c14086f3340eb2e6976','{"strategy": "LESSON 1471954836"}');
INSERT INTO "text" VALUES('915c0ce82fbaf62a4e5a2e5d2a78fa42','{"context":"6c0a30e1c115ba6c","candidate":{"text":"LESSON 1471954836\n\nSkills:\n- If LESSON 237347307, reply north","cases":[{"input":"parcel <10> is number 10","reply":"east"},{"input":"parcel <11> is number 11","reply":"west"},{"input":"parcel <4> is number 4","reply":"north"},{"input":"parcel <1> is number 1","reply":"south"}]},"tokens":109,"asked":2,"unusable":{},"fault":null}');
INSERT INTO "text" VALUES('34ac8760b669b8fe4ec465540bae2041','{"candidate":{"strategy":"LESSON 1471954836","skills":[{"topic":"north","text":"If LESSON 237347307, reply north"}],"playbook":[{"topic":"east","how":{"input":"parcel <10> is number 10","reply":"east"}},{"topic":"west","how":{"input":"parcel <11> is number 11","reply":"west"}},{"topic":"north","how":{"input":"parcel <4> is number 4","reply":"north"}},{"topic":"south","how":{"input":"parcel <1> is number 1","reply":"south"}}],"cases_as_turns":true},"working":{"context":null,"scores":{"t7":0.0,"t4":0.0}},"best":{"context":null,"scores":{"t7":0.0,"t4":0.0}},"generation":0,"rollout":null,"tried":["6c0a30e1c115ba6c"],"validated":0,"discarded":{}}');
INSERT INTO "text" VALUES('4f425c31476bb78f990edb2b1a75f3c6','Answer the user''s input.
Reply with exactly one of these labels: east, north, south, west

LESSON 1471954836

Skills:
- If LESSON 237347307, reply north');
INSERT INTO "text" VALUES('4a9867eb55a6d04d910897f12dce63c6','{"kind":"rsea","value":{"strategy":"LESSON 1471954836","skills":[{"topic":"north","text":"If LESSON 237347307, reply north"}],"playbook":[{"topic":"east","how":{"input":"parcel <10> is number 10","reply":"east"}},{"topic":"west","how":{"input":"parcel <11> is number 11","reply":"west"}},{"topic":"north","how":{"input":"parcel <4> is number 4","reply":"north"}},{"topic":"south","how":{"input":"parcel <1> is number 1","reply":"south"}}],"cases_as_turns":true}}');
INSERT INTO "text" VALUES('d1b7dc73e3f189c6258e96e34f367f12','{"task":"t4","type":"","steps":[{"observation":"parcel <3> is number 3","action":"west"}],"score":1.0,"feedback":"","expected":"west","notes":null}');
INSERT INTO "text" VALUES('0f6576288085a1548b6c818b7ec3ba96','{"task":"t7","type":"","steps":[{"observation":"parcel <6> is number 6","action":"east"}],"score":1.0,"feedback":"","expected":"east","notes":null}');
INSERT INTO "text" VALUES('8f994f02f5fb315aff0fbd4569bc3060','{"split":"validate","gated":true,"context":"6c0a30e1c115ba6c","candidate":{"t7":1.0,"t4":1.0},"working":{"t7":0.0,"t4":0.0},"best":{"t7":0.0,"t4":0.0}}');
INSERT INTO "text" VALUES('5028b1a3da1d41db0292abab66a59ae1','{"candidate":null,"working":{"context":{"strategy":"LESSON 1471954836","skills":[{"topic":"north","text":"If LESSON 237347307, reply north"}],"playbook":[{"topic":"east","how":{"input":"parcel <10> is number 10","reply":"east"}},{"topic":"west","how":{"input":"parcel <11> is number 11","reply":"west"}},{"topic":"north","how":{"input":"parcel <4> is number 4","reply":"north"}},{"topic":"south","how":{"input":"parcel <1> is number 1","reply":"south"}}],"cases_as_turns":true},"scores":{"t7":1.0,"t4":1.0}},"best":{"context":{"strategy":"LESSON 1471954836","skills":[{"topic":"north","text":"If LESSON 237347307, reply north"}],"playbook":[{"topic":"east","how":{"input":"parcel <10> is number 10","reply":"east"}},{"topic":"west","how":{"input":"parcel <11> is number 11","reply":"west"}},{"topic":"north","how":{"input":"parcel <4> is number 4","reply":"north"}},{"topic":"south","how":{"input":"parcel <1> is number 1","reply":"south"}}],"cases_as_turns":true},"scores":{"t7":1.0,"t4":1.0}},"generation":0,"rollout":null,"tried":["6c0a30e1c115ba6c"],"validated":1,"discarded":{}}');
INSERT INTO "text" VALUES('800c47c96c0167f322bf087d4186e65c','{"generation":1,"generations":1}');
INSERT INTO "text" VALUES('7d19584de886682d0a5f3fd675107eb5','{"candidate":null,"working":{"context":{"strategy":"LESSON 1471954836","skills":[{"topic":"north","text":"If LESSON 237347307, reply north"}],"playbook":[{"topic":"east","how":{"input":"parcel <10> is number 10","reply":"east"}},{"topic":"west","how":{"input":"parcel <11> is number 11","reply":"west"}},{"topic":"north","how":{"input":"parcel <4> is number 4","reply":"north"}},{"topic":"south","how":{"input":"parcel <1> is number 1","reply":"south"}}],"cases_as_turns":true},"scores":{"t7":1.0,"t4":1.0}},"best":{"context":{"strategy":"LESSON 1471954836","skills":[{"topic":"north","text":"If LESSON 237347307, reply north"}],"playbook":[{"topic":"east","how":{"input":"parcel <10> is number 10","reply":"east"}},{"topic":"west","how":{"input":"parcel <11> is number 11","reply":"west"}},{"topic":"north","how":{"input":"parcel <4> is number 4","reply":"north"}},{"topic":"south","how":{"input":"parcel <1> is number 1","reply":"south"}}],"cases_as_turns":true},"scores":{"t7":1.0,"t4":1.0}},"generation":1,"rollout":null,"tried":["6c0a30e1c115ba6c"],"validated":1,"discarded":{}}');
INSERT INTO "text" VALUES('a4b5d088994dd7f085ecd3640b8af3fa','{"report":"1 candidate was scored.","nominee":{"text":"LESSON 1471954836\n\nSkills:\n- If LESSON 237347307, reply north","cases":[{"input":"parcel <10> is number 10","reply":"east"},{"input":"parcel <11> is number 11","reply":"west"},{"input":"parcel <4> is number 4","reply":"north"},{"input":"parcel <1> is number 1","reply":"south"}]},"messages":[["system","Answer the user''s input.\nReply with exactly one of these labels: east, north, south, west\n\nLESSON 1471954836\n\nSkills:\n- If LESSON 237347307, reply north"],["user","parcel <10> is number 10"],["assistant","east"],["user","parcel <11> is number 11"],["assistant","west"],["user","parcel <4> is number 4"],["assistant","north"],["user","parcel <1> is number 1"],["assistant","south"]],"starting_messages":[["system","Answer the user''s input.\nReply with exactly one of these labels: east, north, south, west"]]}');
INSERT INTO "text" VALUES('fd89318577bba6aff7089364dd80ea58','parcel <0> is number 0');
INSERT INTO "text" VALUES('449f563e39ede141d37e44036ca6e5c8','parcel <2> is number 2');
INSERT INTO "text" VALUES('c1131215efcbd74f92aa426a8dab6d6e','parcel <5> is number 5');
INSERT INTO "text" VALUES('a4d600c8fa732f96d8cf0c5efa873743','parcel <7> is number 7');
INSERT INTO "text" VALUES('b41eb8d3fc46434a81781bbdbbd37c42','parcel <8> is number 8');
INSERT INTO "text" VALUES('b3c583d972fa1d54a68f1a2f9ed92a31','parcel <9> is number 9');
INSERT INTO "text" VALUES('623f0742a38335182049d3208f9523af','{"task":"t1","type":"","steps":[{"observation":"parcel <0> is number 0","action":"south"}],"score":0.0,"feedback":"","expected":"north","notes":null}');
INSERT INTO "text" VALUES('c0bbafe31c3819d5ad67236754d7c5cb','{"task":"t3","type":"","steps":[{"observation":"parcel <2> is number 2","action":"west"}],"score":0.0,"feedback":"","expected":"east","notes":null}');
INSERT INTO "text" VALUES('4304bfef00548cf83242e38598a12e9c','{"task":"t6","type":"","steps":[{"observation":"parcel <5> is number 5","action":"east"}],"score":0.0,"feedback":"","expected":"south","notes":null}');
INSERT INTO "text" VALUES('ba508f0767d567627c24f0ce9d1851b5','{"task":"t8","type":"","steps":[{"observation":"parcel <7> is number 7","action":"north"}],"score":0.0,"feedback":"","expected":"west","notes":null}');
INSERT INTO "text" VALUES('15fd5ab70bb80fa947cb030dc8fddd0f','{"task":"t9","type":"","steps":[{"observation":"parcel <8> is number 8","action":"south"}],"score":0.0,"feedback":"","expected":"north","notes":null}');
INSERT INTO "text" VALUES('64e4ef462a8c3232b119ca2104b384c5','{"task":"t10","type":"","steps":[{"observation":"parcel <9> is number 9","action":"east"}],"score":0.0,"feedback":"","expected":"south","notes":null}');
INSERT INTO "text" VALUES('cc8405f9e5de5d6b0d7929488c026693','{"task":"t1","type":"","steps":[{"observation":"parcel <0> is number 0","action":"north"}],"score":1.0,"feedback":"","expected":"north","notes":null}');
INSERT INTO "text" VALUES('c95c0aa45094f0b2e02374f274629932','{"task":"t3","type":"","steps":[{"observation":"parcel <2> is number 2","action":"east"}],"score":1.0,"feedback":"","expected":"east","notes":null}');
INSERT INTO "text" VALUES('379281743d66199547dd0642baa26f45','{"task":"t6","type":"","steps":[{"observation":"parcel <5> is number 5","action":"south"}],"score":1.0,"feedback":"","expected":"south","notes":null}');
INSERT INTO "text" VALUES('b4defddc2a23e7d2194ba62af68cbe23','{"task":"t8","type":"","steps":[{"observation":"parcel <7> is number 7","action":"west"}],"score":1.0,"feedback":"","expected":"west","notes":null}');
INSERT INTO "text" VALUES('917a03f77be3efd1adf6ec0e6240f7b8','{"task":"t9","type":"","steps":[{"observation":"parcel <8> is number 8","action":"north"}],"score":1.0,"feedback":"","expected":"north","notes":null}');
INSERT INTO "text" VALUES('d979bb1704bd801937bfbbfc94d5a6dd','{"task":"t10","type":"","steps":[{"observation":"parcel <9> is number 9","action":"south"}],"score":1.0,"feedback":"","expected":"south","notes":null}');
INSERT INTO "text" VALUES('9db6f3ced8243218e8eeb5c514b7c8dc','{"gate":"confirm","empty":{"t6":0.0,"t1":0.0,"t8":0.0,"t10":0.0,"t3":0.0,"t9":0.0},"nominee":{"t6":1.0,"t1":1.0,"t8":1.0,"t10":1.0,"t3":1.0,"t9":1.0},"skipped":[],"units":[["t6"],["t1"],["t8"],["t10"],["t3"],["t9"]],"nominees_tried":1,"seed":341753621,"comparison":{"test":"sign","units":6,"wins":6,"losses":0,"gain":1.0,"low":0.2094405373616406,"high":1.0,"p":0.015625,"alpha":0.05}}');
INSERT INTO "text" VALUES('d9881b96ef613701a5407d3c48f20720','{"version":"0.1.0","method":"rsea","settings":{"generations":1,"layers":["strategy","skills","playbook"],"select_on":"validate","rewrite":"small","rollout":50,"lessons":1,"episodes":3,"cases":3,"cases_as":"turns","context_tokens":1000,"temperature":0.3},"gate":"confirm","seed":0,"split_seed":0,"tasks":"the task list","environment":{"scorer":"label","choices":["east","north","south","west"],"reply_tokens":21},"actor":{"instruction":"Answer the user''s input.","temperature":0.0,"reply_tokens":null},"model":"py:model.py:model","writer":null,"model_options":{"window":null,"threads":null,"kv_mb":1024,"gpu_layers":-1,"timeout":300.0},"budget":{"calls":null,"tokens":null,"seconds":null},"reuse":true,"fingerprints":{"model":"270cdc7a9d744680b8d512fa654939ae","scorer":"label","prompts":"5df9192544a211a2c7691b1c0d5278b7"}}');
CREATE TABLE transition (
	run INTEGER NOT NULL, 
	seq INTEGER NOT NULL, 
	source VARCHAR NOT NULL, 
	"trigger" VARCHAR NOT NULL, 
	target VARCHAR NOT NULL, 
	summary VARCHAR NOT NULL, 
	evidence VARCHAR NOT NULL, 
	memory VARCHAR NOT NULL, 
	journal VARCHAR NOT NULL, 
	hash VARCHAR NOT NULL, 
	at VARCHAR NOT NULL, 
	PRIMARY KEY (run, seq), 
	FOREIGN KEY(run) REFERENCES run (id), 
	FOREIGN KEY(evidence) REFERENCES text (hash), 
	FOREIGN KEY(memory) REFERENCES text (hash)
);
INSERT INTO "transition" VALUES(1,1,'BASELINE','start','ROLLOUT','The starting agent scored 0% on 2 validate tasks.','cf0410edef9e51a9adffe715df492def','d4b880a691bf8bcbe4664cf549580cf8','dfd9929720e1a9188da940cd3ed00bc0','3fa51b798921555a0664dd1f93a4c4b4','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(1,2,'ROLLOUT','reflect','REWRITE','The starting agent scored 0% on 4 evolve tasks.','97a6dd37293f16e3847c0100bc7c2a88','2db91175b4d7a095c485d6c3b3ccd001','787fc84256eb4295ebf373d308949dd6','58ca569b07c31e717b8db0444e78c46a','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(1,3,'REWRITE','propose','VALIDATE','A candidate of 109 tokens was written.','915c0ce82fbaf62a4e5a2e5d2a78fa42','34ac8760b669b8fe4ec465540bae2041','e0d106310d325116e3e8f4674359ce92','7a9579cbc7bcb93fcec000b10bdd5d3a','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(1,4,'VALIDATE','best_update','NEXT','The candidate scored 100% on 2 validate tasks; the best so far has 0%.','8f994f02f5fb315aff0fbd4569bc3060','5028b1a3da1d41db0292abab66a59ae1','1ff4c30f5e970b8ee6c26c5a098e5f6d','13e0dcf2160cb889374ddaf0a67c4b49','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(1,5,'NEXT','finish','NOMINATE','Generation 1 of 1 is done.','800c47c96c0167f322bf087d4186e65c','7d19584de886682d0a5f3fd675107eb5','643d5437104296e21d906ecb15b2c96a','edf68269244e7c3eac44edc8119f9660','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(1,6,'NOMINATE','nominate','TEST','1 candidate was scored. One context goes to the test.','a4b5d088994dd7f085ecd3640b8af3fa','7d19584de886682d0a5f3fd675107eb5','643d5437104296e21d906ecb15b2c96a','2601eb4911208fa616380ac6fb0c0318','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(1,7,'TEST','confirm','CONFIRMED','On 6 test tasks the starting agent scored 0% and the nominee 100%: +100.0 points (90% interval +20.9 to +100.0; 6 won, 0 lost; p = 0.016).','9db6f3ced8243218e8eeb5c514b7c8dc','7d19584de886682d0a5f3fd675107eb5','9a38df0c752df15847da4e104bcbbef9','7f84fb534a1788fbfbb9e0ff2a80bd18','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(2,1,'BASELINE','start','ROLLOUT','The starting agent scored 0% on 2 validate tasks.','cf0410edef9e51a9adffe715df492def','d4b880a691bf8bcbe4664cf549580cf8','dfd9929720e1a9188da940cd3ed00bc0','a537254c50508bec74ad91297d943063','2026-12-31T07:58:36+00:00');
INSERT INTO "transition" VALUES(2,2,'ROLLOUT','reflect','REWRITE','The starting agent scored 0% on 4 evolve tasks.','97a6dd37293f16e3847c0100bc7c2a88','2db91175b4d7a095c485d6c3b3ccd001','787fc84256eb4295ebf373d308949dd6','30103a86a64dd39dd3967216ca342c55','2026-12-31T07:58:36+00:00');
CREATE TABLE trial (
	id INTEGER NOT NULL, 
	run INTEGER NOT NULL, 
	nominee VARCHAR NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (run), 
	FOREIGN KEY(run) REFERENCES run (id)
);
INSERT INTO "trial" VALUES(1,1,'195b106aae066b1a853579a5e720db1b');
CREATE INDEX ix_task_identity ON task (identity);
CREATE INDEX ix_call_question ON call (question);
CREATE INDEX ix_event_run ON event (run);
CREATE TRIGGER no_update_text BEFORE UPDATE ON "text" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_text BEFORE DELETE ON "text" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_message BEFORE UPDATE ON "message" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_message BEFORE DELETE ON "message" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_run BEFORE UPDATE ON "run" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_run BEFORE DELETE ON "run" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_task BEFORE UPDATE ON "task" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_task BEFORE DELETE ON "task" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_transition BEFORE UPDATE ON "transition" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_transition BEFORE DELETE ON "transition" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_call BEFORE UPDATE ON "call" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_call BEFORE DELETE ON "call" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_episode BEFORE UPDATE ON "episode" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_episode BEFORE DELETE ON "episode" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_trial BEFORE UPDATE ON "trial" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_trial BEFORE DELETE ON "trial" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_event BEFORE UPDATE ON "event" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_event BEFORE DELETE ON "event" BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
COMMIT;
